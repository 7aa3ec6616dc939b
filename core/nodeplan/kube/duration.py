"""Durations, as Go and kubectl write them."""

import re
from fractions import Fraction

_SECOND = 10**9
_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6}
_NANOSECONDS |= {"s": _SECOND, "m": 60 * _SECOND, "h": 3600 * _SECOND}
_PART = re.compile(rf"(\d{{1,30}}(?:\.\d{{0,30}})?|\.\d{{1,30}})({'|'.join(_NANOSECONDS)}|\Z)")


def parse_duration(text: str) -> float:
    """In seconds. A last number with no unit is seconds: `90`, `1m30`. Raises ValueError."""
    parts = _parts(text, "90, 90s or 1m30s")
    return float(sum(Fraction(number) * _NANOSECONDS[unit or "s"] for number, unit in parts) / _SECOND)


def canonical_duration(text: str) -> str:
    """As Go writes it back: `60s` gives `1m0s`. As in Go, each number needs a unit. Raises ValueError."""
    parts = [] if text == "0" else _parts(text, "3s or 1m30s")
    if not all(unit for _, unit in parts):
        raise ValueError(f"{text[:60]!r} is not a duration: it lacks a unit. Write one such as 3s or 1m30s.")
    total = sum(int(Fraction(number) * _NANOSECONDS[unit]) for number, unit in parts)
    if 0 < total < _SECOND:
        return _in_unit(total, next(unit for unit in ("ms", "µs", "ns") if total >= _NANOSECONDS[unit]))
    all_minutes, rest = divmod(total, _NANOSECONDS["m"])
    hours, minutes = divmod(all_minutes, 60)
    return (f"{hours}h" if hours else "") + (f"{minutes}m" if all_minutes else "") + _in_unit(rest, "s")


def _parts(text: str, examples: str) -> list[tuple[str, str]]:
    if not text or _PART.sub("", text):
        raise ValueError(f"{text[:60]!r} is not a duration. Write one such as {examples}.")
    return _PART.findall(text)


def _in_unit(nanoseconds: int, unit: str) -> str:
    whole, billionths = divmod(nanoseconds * _SECOND // _NANOSECONDS[unit], _SECOND)
    return f"{whole}.{billionths:09}".rstrip("0").rstrip(".") + unit
