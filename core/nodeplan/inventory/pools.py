"""Pools: what they give a node, and finding those of a node without trying every one."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from nodeplan.errors import Location
from nodeplan.inventory.profiles import Profile
from nodeplan.inventory.values import NO_VALUES, Layer, Setting, Values, Wanted
from nodeplan.kube.node import Field, Node
from nodeplan.kube.selectors import Selector
from nodeplan.kube.syntax import check_subdomain

_WILDCARD = re.compile(r"\*|\?|\[!?[-a-z0-9.]+\]")

_Clue = tuple[Field | None, str, str | None]
"""What a node may have: a key with a value, or with any for None. Without a field, a part of its name."""


@dataclass(frozen=True, slots=True)
class Pool:
    name: str
    location: Location
    profile: str
    selector: Selector = field(default_factory=Selector)
    annotation_selector: Selector = field(default_factory=Selector)
    names: tuple[str, ...] = ()
    """Patterns such as `gpu-*`, of which a node's name must match one. With none, any name does."""

    def matches(self, node: Node) -> bool:
        return (
            self.selector.matches(node.labels)
            and self.annotation_selector.matches(node.annotations)
            and (not self.names or self._matches_name(node.name))
        )

    def surely_matches(self, name: str) -> bool:
        """Whether the name alone shows that the node is in the pool."""
        has_selector = self.selector.requirements or self.annotation_selector.requirements
        return not has_selector and self._matches_name(name)

    def selected_keys(self, on: Field) -> frozenset[str]:
        if on is Field.TAINT:
            return frozenset()
        return (self.selector if on is Field.LABEL else self.annotation_selector).keys

    def _matches_name(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.names)


def check_name_pattern(pattern: str) -> str:
    """Raises ValueError for one that no node's name can match, such as a regular expression."""
    try:
        check_subdomain(_WILDCARD.sub("a", pattern), "node name")
    except ValueError:
        raise ValueError(
            f"{pattern[:80]!r} can match no node's name. Write a pattern such as gpu-*, in lower case and "
            "with the wildcards *, ? and [0-9]. Give several as a list."
        ) from None
    return pattern


def through_pool(pool: Pool, profile: Profile, of_all_pools: Sequence[Profile]) -> Wanted:
    """What the profile asks, with the pool as its source, less what another of the node's pools overrides."""

    def is_overridden(field: Field, key: str, setting: Setting) -> bool:
        rivals = [rival for other in of_all_pools if (rival := other.wanted.setting(field, key))]
        beaten = {each.source for rival in rivals for each in rival.overrode}
        # Where the pools override each other, none gives way, and that is a conflict.
        return setting.source in beaten and any(rival.source not in beaten for rival in rivals)

    def credited(values: Values) -> Values:
        if values is NO_VALUES:
            return values
        return {
            field: {
                key: setting._replace(source=setting.source._replace(layer=Layer.POOL, name=pool.name))
                for key, setting in settings.items()
                if not is_overridden(field, key, setting)
            }
            for field, settings in values.items()
        }

    return Wanted(credited(profile.values), credited(profile.absent))


def pool_conflicts(layers: Sequence[Wanted]) -> tuple[str, ...]:
    conflicts = []
    for kind in Field if len(layers) > 1 else ():
        for key in dict.fromkeys(key for layer in layers for key in layer.values[kind]):
            *others, last = filter(None, (layer.setting(kind, key) for layer in layers))
            conflicts += [
                f"{_asks(other, kind, f'the {kind} {key}')} and {_asks(last, kind, 'it')}; narrow a selector"
                for other in reversed(others)
                if (other.value, other.is_absent) != (last.value, last.is_absent)
            ]
    return tuple(conflicts)


def _asks(setting: Setting, kind: Field, what: str) -> str:
    if kind is Field.ANNOTATION:
        # The value may be secret, and this message reaches comments and logs.
        value = "another" if what == "it" else "a value"
    else:
        value = repr(setting.value) if what == "it" else f"the value {setting.value!r}"
    wish = f"lists {what} as absent" if setting.is_absent else f"gives {what} {value}"
    return f"{setting.source} {wish} ({setting.source.location})"


class PoolIndex:
    """Each pool is filed under the condition that the fewest pools share, and tried only where that holds.

    One that only rules nodes out is filed under the exclusion that the most pools share.
    """

    def __init__(self, pools: Sequence[Pool]) -> None:
        self._pools = pools
        self._filed: dict[_Clue, list[int]] = {}
        self._tried_unless: dict[_Clue | None, list[int]] = {}
        exclusions = Counter(clue for pool in pools for clue in _exclusions(pool))
        shares = Counter(clue for pool in pools for clue in _clues(pool))
        for number, pool in enumerate(pools):
            conditions = list(_selector_conditions(pool))
            parts = [_name_parts(pattern) for pattern in pool.names]
            if parts and all(parts):
                conditions.append([min(each, key=shares.__getitem__) for each in parts])
            if not conditions:
                exclusion = max(_exclusions(pool), key=exclusions.__getitem__, default=None)
                self._tried_unless.setdefault(exclusion, []).append(number)
            for clue in min(conditions, key=lambda clues: sum(shares[each] for each in clues), default=()):
                self._filed.setdefault(clue, []).append(number)
        known = [*self._filed, *filter(None, self._tried_unless)]
        self._keys = {on: {key for kind, key, _ in known if kind is on} for on in Field}
        self._part_lengths = {len(part) for kind, part, _ in self._filed if kind is None}

    def pools_of(self, name: str, live: Node | None) -> tuple[Pool, ...]:
        """The pools that a node is in, in the order listed."""
        if not self._pools:
            return ()
        clues = set(self._clues_on(name, live))
        numbers = {each for clue, filed in self._tried_unless.items() if clue not in clues for each in filed}
        for clue in clues:
            numbers.update(self._filed.get(clue, ()))
        pools = (self._pools[number] for number in sorted(numbers))
        return tuple(pool for pool in pools if (pool.matches(live) if live else pool.surely_matches(name)))

    def _clues_on(self, name: str, live: Node | None) -> Iterator[_Clue]:
        for length in self._part_lengths:
            for start in range(len(name) - length + 1):
                yield None, name[start : start + length], None
        for on, values in ((Field.LABEL, live.labels), (Field.ANNOTATION, live.annotations)) if live else ():
            for key in self._keys[on].intersection(values):
                yield on, key, None
                yield on, key, values[key]


def _selector_conditions(pool: Pool) -> Iterator[list[_Clue]]:
    """Each is a list of clues, of which every node of the pool has one."""
    for on, selector in ((Field.LABEL, pool.selector), (Field.ANNOTATION, pool.annotation_selector)):
        for requirement in selector.requirements:
            if requirement.operator == "In":
                yield [(on, requirement.key, value) for value in requirement.values]
            elif requirement.operator in ("Exists", "Gt", "Lt"):
                yield [(on, requirement.key, None)]


def _exclusions(pool: Pool) -> Iterator[_Clue]:
    """No node of the pool has any of these."""
    for on, selector in ((Field.LABEL, pool.selector), (Field.ANNOTATION, pool.annotation_selector)):
        for requirement in selector.requirements:
            if requirement.operator == "NotIn":
                yield from ((on, requirement.key, value) for value in requirement.values)
            elif requirement.operator == "DoesNotExist":
                yield on, requirement.key, None


def _name_parts(pattern: str) -> list[_Clue]:
    return [(None, part, None) for part in _WILDCARD.split(pattern) if part]


def _clues(pool: Pool) -> Iterator[_Clue]:
    for clues in (*_selector_conditions(pool), *map(_name_parts, pool.names)):
        yield from clues
