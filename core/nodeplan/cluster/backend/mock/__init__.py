"""A cluster in memory, for the demo, `--mock` and tests. It never opens a socket or writes a file.

It plays the API server, and enough of the controllers for an apply, a drain and a roll to finish. It never
evicts a pod for a taint.
"""
