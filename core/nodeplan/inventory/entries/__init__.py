"""The entries of an inventory's files as they are written, and their checks."""
