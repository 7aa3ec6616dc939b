"""The one executor: its checks, its writes, and the Events that they leave."""
