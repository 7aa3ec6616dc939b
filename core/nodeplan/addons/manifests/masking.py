"""Keeping the values of Secrets out of everything that is shown."""

import base64
import json
import re
from collections.abc import Mapping
from typing import Any

from nodeplan.files.diff import unified_diff
from nodeplan.kube.kinds import dig

SECRET_FIELDS = ("data", "stringData")
_HIDDEN = "(hidden)"
# kubectl, kapp and OpenShift copy a Secret's values into its annotations.
_COPYING_ANNOTATION = re.compile(r"last-applied|kapp\.k14s\.io/original|token-secret\.value")
_SHORTEST_SCRUBBED = 4


def is_secret(content: Any) -> bool:
    """Whatever its version and case, since a mistyped Secret is just as secret."""
    return str(dig(content, "kind")).lower() == "secret"


def holds_secret(content: Any) -> bool:
    """Whether it is a Secret, or has one inside, as a template in a custom resource may."""
    if isinstance(content, dict):
        return is_secret(content) or any(map(holds_secret, content.values()))
    return isinstance(content, list) and any(map(holds_secret, content))


def masked(content: Any) -> Any:
    """A copy without the values of any Secret in it."""
    return _masked(content, content, _HIDDEN)


def masked_diff(old: Any, new: Any) -> tuple[str, ...]:
    """Shows which of a Secret's values changed, and nothing more of them."""
    if old is None:
        return unified_diff(None, masked(new))
    return unified_diff(_masked(old, new, "(hidden, before)"), _masked(new, old, "(hidden, after)"))


def scrubbed(message: str, *contents: Mapping[str, Any]) -> str:
    """A server's message without the values of those objects that are Secrets, which a webhook may quote."""
    values = {
        spelling
        for content in contents
        if is_secret(content)
        for field in SECRET_FIELDS
        if isinstance(entries := content.get(field), dict)
        for value in entries.values()
        for text in (str(value), _decoded(str(value)))
        for spelling in (text.strip(), json.dumps(text)[1:-1])
        if len(spelling) >= _SHORTEST_SCRUBBED
    }
    for value in sorted(values, key=len, reverse=True):
        message = message.replace(value, _HIDDEN)
    return message


def _decoded(text: str) -> str:
    try:
        return base64.b64decode(text).decode()
    except ValueError:
        return text


def _masked(value: Any, other: Any, if_changed: str) -> Any:
    """`other` is the value at the same place in the version that this one is compared with."""
    if isinstance(value, list):
        others = dict(enumerate(other)) if isinstance(other, list) else {}
        return [_masked(item, others.get(index), if_changed) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    copy = {key: _masked(item, dig(other, key), if_changed) for key, item in value.items()}
    has_copies = isinstance(dig(copy, "metadata", "annotations"), dict) and holds_secret(value)
    if not has_copies and not is_secret(value):
        return copy

    def mask(*path: str) -> str:
        return _HIDDEN if dig(other, *path) in (None, dig(value, *path)) else if_changed

    for field, entries in value.items() if is_secret(value) else ():
        if "data" not in field.lower() or field == "metadata" or not entries:
            continue
        copy[field] = {key: mask(field, key) for key in entries} if isinstance(entries, dict) else mask(field)
    if has_copies:
        annotations = copy["metadata"]["annotations"]
        for key in filter(_COPYING_ANNOTATION.search, annotations):
            annotations[key] = mask("metadata", "annotations", key)
    return copy
