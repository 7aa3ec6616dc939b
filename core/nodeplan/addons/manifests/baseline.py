"""What an object was like when its update was reviewed, to tell later whether the review still holds."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from nodeplan.addons.manifests.masking import holds_secret
from nodeplan.addons.manifests.prediction import merged, same
from nodeplan.kube.kinds import dig_text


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
