"""What every plugin builds on: a pod to place, its filters, and the obstacles that they report."""
