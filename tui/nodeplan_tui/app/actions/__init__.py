"""What a key sets off: each action is a coroutine that asks, acts and reports."""
