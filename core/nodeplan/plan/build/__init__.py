"""Building a plan: its steps, the cluster that it is for, and its impact. Nothing here writes."""
