"""The four panes, and what they show."""
