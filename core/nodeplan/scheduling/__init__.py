"""Where Kubernetes lets pods run, and what a change to nodes does to them. Reads a cluster, never writes."""
