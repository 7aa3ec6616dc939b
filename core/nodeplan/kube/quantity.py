"""Quantities such as `500m`, `8Gi` and `1e3`, in exact arithmetic."""

import math
import re
from fractions import Fraction
from functools import lru_cache

BINARY_UNITS = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", start=1)}
DECIMAL_UNITS = {letter.strip(): 1000**power for power, letter in enumerate(" kMGTPE")}
_FRACTIONS = {letter: Fraction(1, 1000**power) for power, letter in enumerate("mun", start=1)}
_UNITS: dict[str, int | Fraction] = {**BINARY_UNITS, **DECIMAL_UNITS, **_FRACTIONS}
_QUANTITY = re.compile(
    r"(?P<number>[+-]?(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30}))"
    rf"(?:[eE](?P<power>[+-]?[0-9]{{1,2}})|(?P<unit>{'|'.join(_UNITS)}))"
)


def parse_quantity(value: object) -> Fraction:
    """Takes text, or the number that YAML makes of `cpu: 2`. Raises ValueError."""
    found = _QUANTITY.fullmatch(str(value))
    if not found:
        raise ValueError(f"{str(value)[:60]!r} is not a quantity. Write one such as 2, 500m or 8Gi.")
    unit = Fraction(10) ** int(found["power"]) if found["power"] else _UNITS[found["unit"]]
    return Fraction(found["number"]) * unit


@lru_cache(maxsize=4096)
def thousandths(text: str) -> int:
    """Rounded up, as the API server stores a request. Raises ValueError, also for a negative amount."""
    amount = parse_quantity(text)
    if amount < 0:
        raise ValueError(f"{text!r} is negative.")
    return math.ceil(amount * 1000)


def in_units(resource: str, milli: int) -> int:
    """As the scheduler counts: millicores of cpu, and whole units of all else, rounded up."""
    return milli if resource == "cpu" else -(-milli // 1000)


def spell_amount(resource: str, amount: int) -> str:
    """An amount from `in_units`, for people: `1.2` or `250m` of cpu, `1.5Gi` of memory. Rounds down."""
    if resource == "cpu":
        return f"{amount}m" if 0 < amount < 1000 else _decimal(amount, 1000, places=3)
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        for name, unit in reversed(BINARY_UNITS.items()):
            if amount >= unit:
                return _decimal(amount, unit, places=2) + name
    return str(amount)


def _decimal(amount: int, unit: int, *, places: int) -> str:
    whole, rest = divmod(amount * 10**places // unit, 10**places)
    return f"{whole}.{rest:0{places}}".rstrip("0").rstrip(".")
