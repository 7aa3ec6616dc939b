"""Reading what people have saved of a cluster, and telling what it lacks. It never contacts a cluster."""
