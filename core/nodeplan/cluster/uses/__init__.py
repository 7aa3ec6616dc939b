"""Finds what depends on a key of the nodes. It only reads, and never reads a Secret."""
