"""Searches over scenarios: which nodes can go, and the fewest to add."""
