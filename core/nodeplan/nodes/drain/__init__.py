"""A drain: what it would do with each pod, its evictions, and what came of them."""
