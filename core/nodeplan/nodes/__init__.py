"""Planning and writing changes to nodes. Never creates a node, and never touches a key that is not ours."""
