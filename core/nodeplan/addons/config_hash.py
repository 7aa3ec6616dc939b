"""The hash that restarts a workload when its configuration changes: SHA-256 of JSON as Go writes it."""

import base64
import hashlib
import json
import math
from collections.abc import Mapping
from decimal import Decimal

from nodeplan.errors import NodeplanError

_ESCAPED_BY_GO = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}


class NoJsonForm(NodeplanError):
    title = "Cannot be hashed"


def hash_key(label_prefix: str) -> str:
    return f"{label_prefix}/config-hash" if label_prefix else "config-hash"


def config_hash(value: object) -> str:
    """64 hex digits. Raises NoJsonForm."""
    try:
        return hashlib.sha256(go_json(value).encode()).hexdigest()
    except UnicodeEncodeError as error:
        raise NoJsonForm("Text with half of a surrogate pair has no JSON form.") from error


def go_json(value: object) -> str:
    """Raises NoJsonForm."""
    match value:
        case None | bool() | int():
            return json.dumps(value)
        case float():
            return _number(value)
        case str():
            return json.dumps(value, ensure_ascii=False).translate(_ESCAPED_BY_GO)
        case bytes():
            return go_json(base64.b64encode(value).decode())
        case list() | tuple():
            return f"[{','.join(map(go_json, value))}]"
        case Mapping() if all(isinstance(key, str) for key in value):
            return "{" + ",".join(f"{go_json(key)}:{go_json(value[key])}" for key in sorted(value)) + "}"
        case Mapping():
            raise NoJsonForm("A mapping has a JSON form only if its keys are text.")
    raise NoJsonForm(f"A {type(value).__name__} has no JSON form.")


def _number(number: float) -> str:
    if not math.isfinite(number):
        raise NoJsonForm(f"{number} has no JSON form.")
    if number == 0 or 1e-6 <= abs(number) < 1e21:
        return f"{Decimal(repr(number)):f}".removesuffix(".0")
    return repr(number).replace("e-0", "e-")
