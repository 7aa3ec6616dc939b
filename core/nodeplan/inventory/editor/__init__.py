"""Writes edits into an inventory's files, changing no other byte. It never talks to a cluster."""
