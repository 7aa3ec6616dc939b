"""What a key sets off: each flow is a coroutine that asks, acts and reports."""
