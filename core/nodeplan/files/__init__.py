"""Reading and writing files: limits, line numbers and error wording. Knows nothing of what a file means."""
