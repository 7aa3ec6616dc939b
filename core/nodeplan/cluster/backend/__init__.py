"""The only code that talks to a cluster: `protocol.Backend`, with `live` and `mock` behind it."""
