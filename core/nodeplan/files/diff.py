"""A unified diff of two pieces of data as YAML."""

import difflib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from nodeplan.files.yaml_writer import dump_yaml

_MOST_WORK = 20_000_000
"""difflib's time grows with the lines times the changed lines. This many take it a few seconds at worst."""


def unified_diff(old: Any, new: Any) -> tuple[str, ...]:
    """The lines of `Step.diff`, empty for equal data. None stands for nothing; key order is no change."""
    return tuple(diff_lines(_lines(_in_order_of(new, old)), _lines(new)))


def diff_lines(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """A very large value with very many changes shows as replaced whole."""
    changed = (Counter(old) - Counter(new)).total() + (Counter(new) - Counter(old)).total()
    if min(len(old), len(new)) * changed > _MOST_WORK:
        heading = f"@@ -1,{len(old)} +1,{len(new)} @@"
        return [heading, *(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    return list(difflib.unified_diff(old, new, lineterm=""))[2:]


def _lines(data: Any) -> list[str]:
    return [] if data is None else dump_yaml(data).removesuffix("\n").split("\n")


def _in_order_of(model: Any, data: Any) -> Any:
    if isinstance(model, Mapping) and isinstance(data, Mapping):
        shared = {key: _in_order_of(model[key], data[key]) for key in model if key in data}
        return shared | {key: value for key, value in data.items() if key not in shared}
    if isinstance(model, list) and isinstance(data, list):
        return [*map(_in_order_of, model, data), *data[len(model) :]]
    return data
