"""How nodes are doing: their conditions, load, usage and events. Nothing here writes."""
