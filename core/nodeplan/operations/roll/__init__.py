"""Servicing nodes in waves. Each write to a node or a pod is a plan that the one executor runs."""
