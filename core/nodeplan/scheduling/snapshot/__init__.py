"""The nodes and the pods on them, as arrays that are cheap to fork."""
