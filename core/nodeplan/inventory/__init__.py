"""What the files declare: reading them, and resolving each node's values. Never talks to a cluster."""
