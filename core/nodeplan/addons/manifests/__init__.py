"""Manifests: reading them, ordering them by what they depend on, and applying them in stages.

Never deletes an object, and never applies a Node.
"""
