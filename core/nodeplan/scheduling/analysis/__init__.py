"""The questions that are put to a cluster: a plan's impact, what if, why Pending, and fit."""
