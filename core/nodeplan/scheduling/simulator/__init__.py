"""Scenarios, and the replays that say whether their pods find room."""
