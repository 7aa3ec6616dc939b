"""Sizes and durations, spelled as Kubernetes and Go write them back. Bad text raises ValueError."""

import math
import re
from fractions import Fraction

_NUMBER = r"[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30}"
_QUANTITY = re.compile(rf"\+?(?P<number>{_NUMBER})(?:[eE](?P<power>\+?[0-9]{{1,2}})|(?P<suffix>[A-Za-z]*))")
_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", start=1)}
_DECIMAL = {letter.strip(): 1000**power for power, letter in enumerate(" kMGTPE")}
_EXPONENTS = {f"e{power}" if power else "": 10**power for power in range(0, 19, 3)}

_SECOND = 10**9
_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6}
_NANOSECONDS |= {"s": _SECOND, "m": 60 * _SECOND, "h": 3600 * _SECOND}
_DURATION_PART = re.compile(rf"({_NUMBER})({'|'.join(_NANOSECONDS)})")


def size_in_bytes(text: str) -> int:
    found = _QUANTITY.fullmatch(text)
    unit = found and (
        10 ** int(found["power"]) if found["power"] else (_BINARY | _DECIMAL).get(found["suffix"])
    )
    if not found or not unit:
        raise ValueError(f"{text[:60]!r} is not a size. Write one such as 8Gi or 8192Mi.")
    size: int = math.ceil(Fraction(found["number"]) * unit)
    if size >= 2**63:
        raise ValueError(f"{text} is more than a quantity can hold.")
    return size


def canonical_size(text: str) -> str:
    """The largest unit of the same family that leaves a whole number: `8192Mi` gives `8Gi`."""
    size = size_in_bytes(text)
    if text.endswith("i") and size >= 1024:
        units = {"": 1} | _BINARY
    else:
        units = _EXPONENTS if re.search("[eE].*[0-9]", text) else _DECIMAL
    whole = (f"{size // unit}{name}" for name, unit in reversed(units.items()) if size % unit == 0)
    return next(whole) if size else "0"


def canonical_duration(text: str) -> str:
    """`60s` gives `1m0s`."""
    if text != "0" and (not text or _DURATION_PART.sub("", text)):
        raise ValueError(f"{text[:60]!r} is not a duration. Write one such as 3s or 1m30s.")
    total = sum(int(Fraction(number) * _NANOSECONDS[unit]) for number, unit in _DURATION_PART.findall(text))
    if 0 < total < _SECOND:
        return _in_unit(total, next(unit for unit in ("ms", "µs", "ns") if total >= _NANOSECONDS[unit]))
    all_minutes, rest = divmod(total, _NANOSECONDS["m"])
    hours, minutes = divmod(all_minutes, 60)
    return (f"{hours}h" if hours else "") + (f"{minutes}m" if all_minutes else "") + _in_unit(rest, "s")


def _in_unit(nanoseconds: int, unit: str) -> str:
    whole, billionths = divmod(nanoseconds * _SECOND // _NANOSECONDS[unit], _SECOND)
    return f"{whole}.{billionths:09}".rstrip("0").rstrip(".") + unit
