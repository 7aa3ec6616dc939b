"""Whole jobs that the commands, the app and the library start, such as a roll or a watch."""
