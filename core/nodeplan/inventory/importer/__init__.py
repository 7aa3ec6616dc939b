"""Writes a first inventory from live nodes. It never writes to a cluster, nor over a file."""
