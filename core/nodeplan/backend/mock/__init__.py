"""A cluster in memory, for the demo, `--mock` and tests. It never opens a socket or writes a file.

It plays the API server. Of the controllers it plays only enough for an apply to finish: it never schedules,
replaces or taint-evicts a pod.
"""
