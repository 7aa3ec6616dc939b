"""Placement, pinned Helm releases and subnet tags.

It never uninstalls a release, and never touches a tag of another cluster.
"""
