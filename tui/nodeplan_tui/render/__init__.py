"""Plans, results, verdicts and history as text, JSON and Markdown. Nothing here writes."""
