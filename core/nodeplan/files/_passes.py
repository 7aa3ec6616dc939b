"""Checks that need a pass of their own over a YAML file, and so run only where there is a reason."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml
from yaml.events import (
    AliasEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

from nodeplan.errors import InputError, Location, Problem
from nodeplan.files.limits import MOST_DEPTH, MOST_VALUES, TOO_DEEP, TOO_MANY

_NO_COLON = (
    "an entry between { and } has no ': '. Quote a value that holds a comma, as in {ports: \"80,443\"}, "
    "and put a space after a key's colon."
)


def check_count(events: Iterable[Any], file: Path) -> None:
    """Refuses too many values before any memory is spent on them."""
    depth = values = 0
    for event in events:
        kind = type(event)
        if kind is ScalarEvent or kind is AliasEvent:
            values += 1
        elif kind is MappingStartEvent or kind is SequenceStartEvent:
            values += 1
            depth += 1
        elif kind is MappingEndEvent or kind is SequenceEndEvent:
            depth -= 1
        if values > MOST_VALUES or depth > MOST_DEPTH:
            where = Location(file, event.start_mark.line + 1)
            raise InputError.at(where, TOO_DEEP if depth > MOST_DEPTH else TOO_MANY)


def keys_without_colons(content: bytes, file: Path) -> Iterator[Problem]:
    """In `{ports: 80,443}`, YAML takes 443 for a key with no value."""
    opened: list[type] = []
    expects_key = False
    for token in iter(yaml.CBaseLoader(content).get_token, None):
        kind = type(token)
        if expects_key and kind not in (yaml.KeyToken, yaml.FlowMappingEndToken):
            yield Problem(Location(file, token.start_mark.line + 1), _NO_COLON)
        if kind in (yaml.FlowMappingStartToken, yaml.FlowSequenceStartToken):
            opened.append(kind)
        elif kind in (yaml.FlowMappingEndToken, yaml.FlowSequenceEndToken):
            opened.pop()
        starts_entry = kind in (yaml.FlowMappingStartToken, yaml.FlowEntryToken)
        expects_key = starts_entry and opened[-1] is yaml.FlowMappingStartToken
