"""Pinned Helm releases, and where their pods are placed. Never uninstalls a release."""
