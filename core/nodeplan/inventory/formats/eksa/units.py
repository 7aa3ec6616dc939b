"""Sizes, spelled as Kubernetes writes them back. Bad text raises ValueError."""

import math
import re

from nodeplan.kube.quantity import BINARY_UNITS, DECIMAL_UNITS, parse_quantity

_EXPONENTS = {f"e{power}" if power else "": 10**power for power in range(0, 19, 3)}


def size_in_bytes(text: str) -> int:
    try:
        quantity = parse_quantity(text)
    except ValueError:
        quantity = None
    if quantity is None or quantity < 0:
        raise ValueError(f"{text[:60]!r} is not a size. Write one such as 8Gi or 8192Mi.")
    if quantity.denominator > 1 and text.endswith(("m", "u", "n")):
        raise ValueError(f"{text} is a fraction of a byte: m stands for milli. Write one such as 8192Mi.")
    if (size := math.ceil(quantity)) >= 2**63:
        raise ValueError(f"{text} is more than a quantity can hold.")
    return size


def canonical_size(text: str) -> str:
    """The largest unit of the same family that leaves a whole number: `8192Mi` gives `8Gi`."""
    size = size_in_bytes(text)
    if text.endswith("i") and size >= 1024:
        units = {"": 1, **BINARY_UNITS}
    else:
        units = _EXPONENTS if re.search("[eE].*[0-9]", text) else DECIMAL_UNITS
    whole = (f"{size // unit}{name}" for name, unit in reversed(units.items()) if size % unit == 0)
    return next(whole) if size else "0"
