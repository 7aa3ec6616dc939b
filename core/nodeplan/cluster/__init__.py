"""What is in a cluster: read once, or kept current. Nothing here writes."""
