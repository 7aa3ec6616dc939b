"""Finding the kinds of node in a fleet, and what each kind shares.

A fleet is split on the key that best predicts its other keys, and each part again. A key whose values turn up
in several parts, as a zone does, cuts across the kinds and splits nothing.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from nodeplan.inventory.diff.ownership import Key
from nodeplan.kube.node import Field

Chosen = Mapping[Key, str]

_PLACE_WORDS = re.compile(
    "rack|row|zone|az|region|site|room|hall|dc|datacenter|datacentre|location|floor|cage|slot|chassis|switch"
    "|tor|pdu|failure|fault|host|hostname|hypervisor|serial|asset|id|ip|mac"
)
_KIND_WORDS = re.compile("role|tier|(node)?(pool|group)|type|kind|class|profile|workload|purpose|dedicated")
_MOST_KEYS_COMPARED = 40
_MOST_KINDS = 24
_MOST_VARIANTS = 3
"""How many parts a kind may fall into over a key that predicts no other."""
_VARIANT_SHARE = 0.15
_SMALLEST_VARIANT = 5
_USUAL_SHARE = 0.75
_MISFIT_SHARE = 0.05


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    values: Chosen
    is_controller: bool

    @property
    def stem(self) -> str:
        """`gpu` of `gpu-a01.example.com`."""
        return "control-plane" if self.is_controller else re.split(r"[^a-z]", self.name, maxsplit=1)[0]


Group = Sequence[Member]


@lru_cache(maxsize=4096)
def names_a_kind(key: Key) -> bool:
    return key[0] is not Field.ANNOTATION and (key[1].startswith("node-role.") or _has(key, _KIND_WORDS))


@lru_cache(maxsize=4096)
def names_a_place(key: Key) -> bool:
    return _has(key, _PLACE_WORDS) and not names_a_kind(key)


def short_name(key: Key) -> str:
    """`gpu` of `nvidia.com/gpu:NoSchedule`."""
    return key[1].partition(":")[0].rpartition("/")[2].lower()


def _has(key: Key, words: re.Pattern[str]) -> bool:
    return any(map(words.fullmatch, re.findall("[a-z]+", short_name(key))))


def find_kinds(members: Group) -> list[Group]:
    groups: list[Group] = [members] if members else []
    while True:
        varying = [_varying_values(group) for group in groups]
        spread = Counter(value for values in varying for value in values)
        crossing = {key for (key, _), count in spread.items() if count > 1}
        parts = [
            part
            for group, values in zip(groups, varying, strict=True)
            for part in _split(group, {key for key, _ in values} - crossing, is_fleet=len(groups) == 1)
        ]
        if len(parts) == len(groups):
            return groups
        groups = parts


def shared_values(group: Group, *, allow_misfits: bool) -> dict[Key, str]:
    """The usual value of each key. A node can override a profile's value, but cannot go without its key."""
    misfits = max(1, len(group) * _MISFIT_SHARE) if allow_misfits and len(group) > 2 else 0
    fitting, shared = group, {}
    for (key, value), count in _value_counts(group).most_common():
        if count * 2 <= len(group):
            break
        holders = [member for member in fitting if key in member.values]
        is_usual = count == len(group) if names_a_place(key) else count >= len(holders) * _USUAL_SHARE
        if is_usual and len(holders) >= len(group) - misfits:
            fitting, shared[key] = holders, value
    return shared


def varying_keys(groups: Iterable[Group]) -> set[Key]:
    return {key for group in groups for (key, _), count in _value_counts(group).items() if count < len(group)}


def _value_counts(group: Group) -> Counter[tuple[Key, str]]:
    return Counter(item for member in group for item in member.values.items())


def _varying_values(group: Group) -> list[tuple[Key, str]]:
    """Those that some nodes share, but not nearly all."""
    most = len(group) - 2
    return [item for item, count in _value_counts(group).items() if 2 <= count <= most]


def _split(group: Group, candidates: Collection[Key], *, is_fleet: bool) -> list[Group]:
    holders = Counter(key for member in group for key in member.values if not names_a_place(key))
    keys = sorted(holders, key=lambda key: (-holders[key], key))[:_MOST_KEYS_COMPARED]
    columns = {key: [member.values.get(key) for member in group] for key in keys}
    stems = [member.stem for member in group]
    best: list[Group] = [group]
    best_score = 0.0
    for key in filter(candidates.__contains__, keys):
        parts = _parts(columns[key])
        if not 1 < len(parts) <= _MOST_KINDS:
            continue
        moved = len(group) - max(map(len, parts))
        predicted = sum(_gain(column, parts) for other, column in columns.items() if other != key)
        is_variant = moved >= len(group) * _VARIANT_SHARE and (
            is_fleet or (moved >= _SMALLEST_VARIANT and len(parts) <= _MOST_VARIANTS)
        )
        if names_a_kind(key) or is_variant or predicted >= moved * _USUAL_SHARE:
            evidence = moved * (3 if names_a_kind(key) else 1) + predicted + _gain(stems, parts)
            if (score := evidence / math.log2(2 + len(parts))) > best_score:
                best, best_score = [[group[row] for row in part] for part in parts], score
    return best


def _parts(column: Sequence[str | None]) -> list[list[int]]:
    """Rows by value. Those that are alone with their value go with the ones that have none."""
    counts = Counter(column)
    parts: dict[str | None, list[int]] = {}
    for row, value in enumerate(column):
        parts.setdefault(value if counts[value] > 1 else None, []).append(row)
    return list(parts.values())


def _gain(column: Sequence[str | None], parts: Iterable[Sequence[int]]) -> int:
    """How many more rows have their part's usual value than have the whole's."""
    return sum(_agreeing(map(column.__getitem__, part)) for part in parts) - _agreeing(column)


def _agreeing(values: Iterable[str | None]) -> int:
    most = max(Counter(values).values())
    return most if most > 1 else 0
