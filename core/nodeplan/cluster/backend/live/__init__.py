"""A real API server behind the backend protocol, reached as kubectl would reach it.

Never writes a kubeconfig, follows a redirect or goes on without the credentials that were configured.
"""
