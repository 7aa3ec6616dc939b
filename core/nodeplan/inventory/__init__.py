"""What the files declare, and how nodes differ from that. Never talks to a cluster."""
