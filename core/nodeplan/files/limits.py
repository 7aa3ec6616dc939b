"""How much one file may hold. The limit on its bytes is in `disk`."""

MOST_DEPTH = 100
MOST_VALUES = 5_000_000
"""Keys and values in one YAML file, counting all that its aliases stand for."""
MOST_ALIASED_CHARACTERS = 256_000_000
MOST_PROBLEMS = 1000

TOO_DEEP = f"is nested deeper than the limit of {MOST_DEPTH} levels."
TOO_MANY = f"holds more than the limit of {MOST_VALUES:,} values, aliases expanded. Split it up."
NO_MEMORY = "needs more memory than this process may use. Split it up, or allow more."
