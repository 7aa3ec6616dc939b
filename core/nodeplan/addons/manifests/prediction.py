"""What server-side apply would make of an object, worked out from its `managedFields` without the server.

Those record which fields are ours, which lists merge by key and which values are replaced whole.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import filterfalse
from typing import Any, NamedTuple

from msgspec import Struct

from nodeplan.addons.manifests.masking import holds_secret
from nodeplan.cluster.backend.protocol import FIELD_MANAGER
from nodeplan.kube.kinds import BUILT_IN_KINDS, GroupKind, dig, dig_list, dig_text
from nodeplan.kube.quantity import parse_quantity

_Fields = dict[str, Any] | None
"""A branch of `fieldsV1`: empty for a value that is owned whole, None for one that is not owned."""

# What the server fills in inside values that are replaced whole, such as a webhook's rules.
_DEFAULTED = frozenset(
    "apiGroup apiVersion creationTimestamp divisor expirationSeconds kind protocol rollingUpdate scope "  # noqa: SIM905
    "status type volumeMode".split()
)
_HOLDS_QUANTITIES = frozenset(
    {
        "capacity",
        "default",
        "defaultRequest",
        "emptyDir",
        "hard",
        "limits",
        "max",
        "min",
        "podFixed",
        "requests",
    }
)


def is_surely_unchanged(live: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    """True only if applying would change no value. False may still turn out to be no change."""
    return same(merged(live, wanted), live)


def predicted(live: Mapping[str, Any], wanted: Mapping[str, Any]) -> Any:
    """A best guess, which allows for the server's defaults and its spelling of quantities."""
    custom = GroupKind.of(wanted["apiVersion"], wanted["kind"]) not in BUILT_IN_KINDS
    without_status = {key: value for key, value in wanted.items() if key != "status"}
    return _Merger(guess=True, custom=custom).merge(live, without_status, _Place.root(live))


def merged(live: Mapping[str, Any], wanted: Mapping[str, Any]) -> Any:
    """The object after an apply, without guesses, so it may differ where the server changes nothing."""
    return _Merger(guess=False, custom=False).merge(live, wanted, _Place.root(live))


def same(one: Any, other: Any) -> bool:
    """Equality that tells 1 from true, as Python's does not."""
    return one == other and json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


class _Place(NamedTuple):
    ours: _Fields
    theirs: _Fields
    anyones: _Fields
    path: tuple[str, ...] = ()

    @classmethod
    def root(cls, live: Mapping[str, Any]) -> "_Place":
        entries = dig_list(live, "metadata", "managedFields")
        ours, theirs = filter(is_ours, entries), filterfalse(is_ours, entries)
        return cls(_fields_of(ours), _fields_of(theirs), _fields_of(entries))

    @property
    def is_ours_alone(self) -> bool:
        """An item of a list goes whole, even if others own some of its fields."""
        return self.ours is not None and (
            self.theirs is None or (bool(self.theirs) and "." not in self.theirs)
        )

    def at(self, step: str) -> "_Place":
        return _Place(
            dig(self.ours, step), dig(self.theirs, step), dig(self.anyones, step), (*self.path, step[2:])
        )


def is_ours(entry: Mapping[str, Any]) -> bool:
    """Whether an entry of `managedFields` is nodeplan's apply."""
    return (entry.get("manager"), entry.get("operation")) == (FIELD_MANAGER, "Apply")


def _fields_of(entries: Iterable[Any]) -> _Fields:
    return union(entry.get("fieldsV1") or {} for entry in entries) or None


def union(trees: Iterable[dict[str, Any]]) -> dict[str, Any]:
    joined: dict[str, Any] = {}
    for tree in trees:
        for step, branch in tree.items():
            joined[step] = union([joined[step], branch]) if step in joined else branch
    return joined


class _Merger(NamedTuple):
    guess: bool
    custom: bool

    def merge(self, live: Any, wanted: Any, place: _Place) -> Any:
        if place.anyones == {}:
            return self._replaced(live, wanted, place.path) if self.guess else wanted
        if isinstance(live, dict) and isinstance(wanted, dict):
            return self._merge_map(live, wanted, place)
        if isinstance(live, list) and isinstance(wanted, list):
            if place.anyones:
                return self._merge_list(live, wanted, place)
            if self.guess and len(live) == len(wanted):
                return [self.merge(*pair, place) for pair in zip(live, wanted, strict=True)]
        return self._replaced(live, wanted, place.path) if self.guess else wanted

    def _merge_map(self, live: dict[str, Any], wanted: dict[str, Any], place: _Place) -> dict[str, Any]:
        result = dict(live)
        for key, value in live.items():
            if wanted.get(key) is None and (inner := place.at(f"f:{key}")).ours is not None:
                # What others own stays, be it the field itself or something below it.
                has_parts = inner.ours and isinstance(value, dict | list)
                if inner.theirs is not None and not has_parts:
                    continue
                if rest := has_parts and self.merge(value, type(value)(), inner):
                    result[key] = rest
                elif value or key not in wanted:
                    del result[key]
        for key, value in wanted.items():
            inner = place.at(f"f:{key}")
            if value is None:
                if not self.guess and result.get(key):
                    result[key] = None
            elif live.get(key) is not None:
                result[key] = self.merge(live[key], value, inner)
            elif value or not (inner.anyones is not None or (self.guess and value in ("", []))):
                # An empty value that is owned and yet absent is one that the server leaves out.
                result[key] = value
        return result

    def _merge_list(self, live: list[Any], wanted: list[Any], place: _Place) -> list[Any]:
        """A list that merges by key (`k:`) or is a set (`v:`). The items of others keep their positions."""
        steps = [step for step in place.anyones or () if step.startswith(("k:", "v:"))]
        key_fields = sorted({name for step in steps if step[0] == "k" for name in json.loads(step[2:])})

        def identity(item: Any) -> str:
            if not key_fields:
                return json.dumps(item, sort_keys=True)
            return json.dumps(
                [dig(item, name) or ("TCP" if name == "protocol" else None) for name in key_fields]
            )

        places = {identity(json.loads(step[2:])): place.at(step) for step in steps}
        unowned = _Place(None, None, None, place.path)
        stored = {identity(item): item for item in live}
        declared = {identity(item): item for item in wanted}
        if len(stored) < len(live) or len(declared) < len(wanted):
            return wanted
        in_order = iter(
            self.merge(stored[key], item, places.get(key, unowned)) if key in stored else item
            for key, item in declared.items()
        )
        kept = [
            next(in_order) if key in declared else item
            for key, item in stored.items()
            if key in declared or not places.get(key, unowned).is_ours_alone
        ]
        return [*kept, *in_order]

    def _replaced(self, live: Any, wanted: Any, path: tuple[str, ...]) -> Any:
        """The wanted value, with what the server probably added to it or respelled last time."""
        if isinstance(live, list) and isinstance(wanted, list):
            pairs = zip(live, wanted, strict=False)
            return [*(self._replaced(*pair, (*path, "[]")) for pair in pairs), *wanted[len(live) :]]
        if isinstance(live, dict) and isinstance(wanted, dict):
            # The schema of a custom kind may give a default to any field of a list's items.
            any_default = self.custom and path[-1] == "[]"
            is_selector = path[-1] in ("selector", "nodeSelector", "matchLabels")
            defaults = {
                key: value
                for key, value in live.items()
                if any_default or (key in _DEFAULTED and not is_selector)
            }
            return defaults | {
                key: self._replaced(live.get(key), value, (*path, key))
                for key, value in wanted.items()
                if value or (key in live and value is not None) or value == {}
            }
        if not _HOLDS_QUANTITIES.isdisjoint(path[-2:-1]) and (amount := _quantity(wanted)) is not None:
            return live if amount == _quantity(live) else wanted
        return wanted


def _quantity(value: Any) -> Fraction | None:
    try:
        return parse_quantity(str(value))
    except ValueError:
        return None


class Baseline(Struct, frozen=True):
    uid: str
    changes: tuple[str, ...]
    """A digest for each field that the update touches, with its old and its new value.

    They are worked out locally, so that a plan made without dry runs gives the same. Where a digest could
    give a Secret's value away, the object's resourceVersion stands for them all.
    """

    @classmethod
    def of(cls, live: Mapping[str, Any], body: Mapping[str, Any]) -> "Baseline":
        if holds_secret(live) or holds_secret(body):
            changes = [dig_text(live, "metadata", "resourceVersion")]
        else:
            wanted = {key: value for key, value in body.items() if key != "status"}
            changes = sorted(map(_digest, _differences(live, merged(live, wanted), ())))
        return cls(dig_text(live, "metadata", "uid"), tuple(changes))

    def covers(self, now: "Baseline") -> bool:
        """Whether every change that an update would make now is one that was reviewed."""
        return set(now.changes) <= set(self.changes)


def _differences(old: Any, new: Any, path: tuple[str | int, ...]) -> Iterator[object]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() | new.keys():
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif isinstance(old, dict | None) and isinstance(new, dict | None) and (old or new):
        # Someone may add a key of their own to a map that the update starts or empties.
        yield from _differences(old or {}, new or {}, path)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(*pair, (*path, index))
    elif not same(old, new):
        yield path, old, new


def _digest(change: object) -> str:
    return hashlib.sha256(json.dumps(change, sort_keys=True).encode()).hexdigest()[:24]
