"""Searching an object whose fields nodeplan does not know. A doubtful match is a match. Pure."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from nodeplan.cluster.uses.query import Hit, Path, Query, requirement_of
from nodeplan.kube.node import Effect

_COPIES = {
    ("metadata", "managedFields"),
    ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"),
}
"""These only repeat the object's own fields."""
_OPERATORS = ("In", "NotIn", "Gt", "Lt")
_BEFORE_A_KEY = (r"\\[nt]", " -l", "%2C", "%3D", "[Ll]abels[./]", "[Ss]elector[./]", "[Aa]nnotations[./]")
"""What may touch a key without being a part of it."""


def text_hits(content: Any, query: Query, path: Path = ()) -> Iterator[Hit]:
    if path in _COPIES:
        return
    if isinstance(content, str):
        yield from _in_text(content, query, path)
    elif isinstance(content, list):
        for index, item in enumerate(content):
            yield from text_hits(item, query, (*path, index))
    elif isinstance(content, dict) and not _is_about_another_value(content, query):
        for name, value in content.items():
            is_other_value = name == query.key and isinstance(value, str) and _differs(value, query)
            if _pattern(query.key).search(name) and not is_other_value:
                yield Hit((*path, name), "text")
            else:
                yield from text_hits(value, query, (*path, name))


def needle(key: str) -> bytes:
    """What every spelling of the key holds. An object without it needs no decoding."""
    return max(_parts(key), key=len).encode()


@lru_cache(maxsize=8)
def _parts(key: str) -> list[str]:
    return re.split("[^A-Za-z0-9]", key)


def _in_text(text: str, query: Query, path: Path) -> Iterator[Hit]:
    """One hit for the first match."""
    if not all(part in text for part in _parts(query.key)):  # Many times faster than the pattern.
        return
    for found in _pattern(query.key).finditer(text):
        if not (found["value"] and _differs(found["value"], query)):
            line = text.count("\n", 0, found.start()) + 1 if "\n" in text.rstrip() else None
            yield Hit(path, "text", line=line)
            return


def _differs(value: str, query: Query) -> bool:
    is_plain = bool(re.fullmatch(r"[\w.-]+", value)) and value not in tuple(Effect)
    return is_plain and query.value not in (None, value)


def _is_about_another_value(content: dict[str, Any], query: Query) -> bool:
    """Custom resources often hold the same expressions and tolerations as pods do."""
    if query.value is None or content.get("key") != query.key:
        return False
    if content.get("operator") in _OPERATORS and "values" in content:
        return not Query(query.key, query.value).decides(requirement_of(content))
    return isinstance(content.get("value"), str) and not query.is_named_by(content)


@lru_cache(maxsize=8)
def _pattern(key: str) -> re.Pattern[str]:
    """The whole key: also as JSONPath escapes it, in a JSON pointer or a URL, and as Prometheus names it."""
    spelled = re.escape(key).replace(r"\.", r"\\*\.").replace("/", r"(?:\\*/|~1|%2[Ff])")
    start = "|".join([r"(?<![\w./-])", *(f"(?<={each})" for each in _BEFORE_A_KEY)])
    metric = "label(?:present)?_" + re.sub(r"\W", "_", key)
    value = r"""(?:\\?["']?[ ]*(?:==?|:)[ ]*\\?["']?(?P<value>[\w.-]+)(?![\w.|*+-]|,[\w.-]+(?![\w./=!-])))?"""
    return re.compile(rf"(?:(?:{start}){spelled}|{metric})(?![\w/]|[.-]\w){value}", re.ASCII)
