"""Kubernetes' own data and rules: nodes, resources, key syntax and selectors. Never talks to a cluster."""
