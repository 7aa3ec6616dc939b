"""Sizes, spelled as Kubernetes writes them back. Bad text raises ValueError."""

import math
import re
from fractions import Fraction

_NUMBER = r"[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30}"
_QUANTITY = re.compile(rf"\+?(?P<number>{_NUMBER})(?:[eE](?P<power>\+?[0-9]{{1,2}})|(?P<suffix>[A-Za-z]*))")
_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", start=1)}
_DECIMAL = {letter.strip(): 1000**power for power, letter in enumerate(" kMGTPE")}
_EXPONENTS = {f"e{power}" if power else "": 10**power for power in range(0, 19, 3)}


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
