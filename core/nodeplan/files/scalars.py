"""What unquoted YAML means to kubectl and Helm, which read it with go-yaml v2 and convert it to JSON.

PyYAML differs: to it `y`, `1e3`, `0o17` and `089` are text, while `1:30` and `2024-01-02` are not.
"""

import math
import re
import struct
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any

from nodeplan.files.tree import Plain, is_null

_BOOLEANS = {
    spelling: value
    for value, words in ((True, ("y", "yes", "true", "on")), (False, ("n", "no", "false", "off")))
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(
    r"(?P<sign>[-+]?)(?:0[xX](?P<hex>[0-9a-fA-F]+)|0[oO]?(?P<octal>[0-7]+)|0[bB](?P<binary>[01]+)"
    r"|(?P<decimal>0|[1-9][0-9]{0,19}))"
)
_BASES = {"hex": 16, "octal": 8, "binary": 2, "decimal": 10}
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
_NOT_FINITE = {f"{sign}.{word}" for sign in ("", "+", "-") for word in ("inf", "Inf", "INF")}
_NOT_FINITE |= {".nan", ".NaN", ".NAN"}
_TAG_TYPES = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}
_INT64_END = 2**63
_FLOAT32_MAX = 3.4028235e38


def typed(content: Any) -> Any:
    """A tree from `yaml_reader` as plain JSON values.

    What kubectl refuses because JSON cannot hold it (`.inf`, `.nan`, a null key) stays text.
    """
    if isinstance(content, dict):
        return {typed_key(key): typed(value) for key, value in content.items()}
    if isinstance(content, list):
        return [typed(item) for item in content]
    if type(content) is not Plain:
        return content
    value = plain_meaning(content)
    # JSON has one kind of number: `1.0` comes back as 1, and what overflows int64 as a float.
    if type(value) is float and value.is_integer() and abs(value) < _INT64_END:
        return int(value)
    return float(value) if type(value) is int and value >= _INT64_END else value


def typed_key(key: str) -> str:
    """A key is resolved like a value and then spelled out again, so `on` is `true` and `0x10` is `16`."""
    if type(key) is not Plain:
        return key
    value = plain_meaning(key)
    if isinstance(value, float):
        return _as_float32_text(value)
    return str(value).lower() if isinstance(value, int) else str(key)


def colliding_keys(keys: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Pairs such as `yes` and `on`, of which kubectl and Helm would silently keep one."""
    spelled: dict[str, str] = {}
    for key in keys:
        if (first := spelled.setdefault(typed_key(key), key)) != key:
            yield first, key


def fits_tag(text: str, tag: str) -> bool:
    """For a standard tag such as `!!int`."""
    types = _TAG_TYPES.get(tag.rpartition(":")[2])
    return types is None or type(plain_meaning(text)) in types


def is_beyond_json(value: object) -> bool:
    return type(value) is Plain and value in _NOT_FINITE


@lru_cache(maxsize=4096)
def plain_meaning(text: str) -> Any:
    """What an unquoted scalar means: None, a boolean, a finite number or the text itself."""
    if is_null(Plain(text)):
        return None
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    number = _number(text) if text[0] in "+-.0123456789" else None
    return str(text) if number is None else number


def _number(text: str) -> float | None:
    if text[0] == "." and not _FRACTION.fullmatch(text):
        return None
    digits = text.replace("_", "")
    if digits.startswith(("0b-", "0b+")):  # go-yaml takes a sign after this one prefix.
        digits = f"{digits[2]}0b{digits[3:]}"
    if (found := _INTEGER.fullmatch(digits)) and found.lastgroup:
        whole = int(found["sign"] + found[found.lastgroup], _BASES[found.lastgroup])
        if -_INT64_END <= whole < (_INT64_END if found["sign"] else 2 * _INT64_END):
            return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return None


def _as_float32_text(number: float) -> str:
    """Go's `FormatFloat(number, 'g', -1, 32)`: the fewest digits that name the same 32-bit float."""
    if abs(number) > _FLOAT32_MAX:
        return ".inf" if number > 0 else "-.inf"
    bits = struct.pack("f", number)
    (narrowed,) = struct.unpack("f", bits)
    spellings = (f"{narrowed:.{places}e}" for places in range(9))
    shortest = next(
        text
        for text in spellings
        if abs(float(text)) <= _FLOAT32_MAX and struct.pack("f", float(text)) == bits
    )
    return f"{Decimal(shortest):f}" if -4 <= int(shortest.partition("e")[2]) < 6 else shortest
