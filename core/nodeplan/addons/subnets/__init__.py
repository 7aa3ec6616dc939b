"""Subnet tags in AWS. Never touches a tag of another cluster."""
