"""How a node differs from the inventory, and which of its keys are ours. Nothing here writes."""
