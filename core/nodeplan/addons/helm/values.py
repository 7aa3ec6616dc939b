"""What a chart is given as values, and keeping the secrets among them out of sight."""

import base64
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

import msgspec

from nodeplan.addons.config_hash import config_hash, hash_key
from nodeplan.addons.helm.placement import placement_for
from nodeplan.addons.manifests.manifest import Manifest
from nodeplan.addons.manifests.masking import is_secret, masked, scrubbed
from nodeplan.files.diff import unified_diff
from nodeplan.inventory.entries.releases import KeyPath, Release
from nodeplan.inventory.model import Inventory


def fargate_requirement() -> dict[str, Any]:
    return {"key": "eks.amazonaws.com/compute-type", "operator": "NotIn", "values": ["fargate"]}


class Additions(msgspec.Struct, frozen=True):
    """What nodeplan adds to a release's declared values, and where."""

    placement: dict[str, Any]
    placement_path: KeyPath
    hash_key: str
    restart_path: KeyPath
    affinity_path: KeyPath

    @classmethod
    def of(cls, release: Release, inventory: Inventory) -> "Additions":
        return cls(
            placement_for(release.placement, inventory) if release.placement else {},
            release.placement_path,
            hash_key(inventory.label_prefix),
            release.restart_path,
            release.affinity_path,
        )

    def added_to(self, declared: Mapping[str, Any]) -> dict[str, Any]:
        """A copy. Reading the inventory has made sure that nothing declared is in the way."""
        values = deepcopy(dict(declared))
        if self.placement:
            _place(_mapping_at(values, self.placement_path), self.placement)
        if self.restart_path:
            _mapping_at(values, self.restart_path)[self.hash_key] = config_hash(declared)
        if self.affinity_path:
            required = (*self.affinity_path, "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
            _mapping_at(values, required)["nodeSelectorTerms"] = [
                {"matchExpressions": [fargate_requirement()]}
            ]
        return values


def same_values(one: Any, other: Any) -> bool:
    """Helm keeps every number as a float, and to Python alone is `true` the same as 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_values(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_values, one, other))
    if {type(one), type(other)} <= {int, float}:
        return float(one) == float(other)
    return type(one) is type(other) and one == other


def _place(target: dict[str, Any], placement: dict[str, Any]) -> None:
    # An empty list is left out, since it would replace the chart's own tolerations.
    if selector := placement["nodeSelector"]:
        target["nodeSelector"] = selector | (target.get("nodeSelector") or {})
    if tolerations := placement["tolerations"]:
        declared = target.get("tolerations") or []
        target["tolerations"] = declared + [item for item in tolerations if item not in declared]


def _mapping_at(values: dict[str, Any], path: KeyPath) -> dict[str, Any]:
    for key in path:
        values[key] = values.get(key) or {}
        values = values[key]
    return values


_Path = tuple[str | int, ...]

_LONGEST_MESSAGE = 1000
_WORDS = "passw|passphrase|secret|token|credential|connection.?string"
_SECRET_KEY = re.compile(rf"{_WORDS}|authorization|(key|keys|pass|pwd|dsn|salt|webhook.?url)$", re.IGNORECASE)
_NAMES_A_SECRET = re.compile(r"^existing.*secret|pullsecrets?$|(name|names|ref|topologykey)$", re.IGNORECASE)
# A password in an address, a private key, or a line of an embedded configuration file.
_SECRET_TEXT = re.compile(
    rf"://[^/\s:@]*:[^/\s@]+@|PRIVATE KEY-----|({_WORDS}|[-_a-z]key)[-\w]{{0,40}}[\"']?[ \t]*[:=]",
    re.IGNORECASE,
)


class Secrets:
    """A value is secret if its key or its text looks so, or if the chart puts it into a Secret."""

    def __init__(
        self, *every_values: Any, rendered: Iterable[Manifest] = (), paths: Collection[_Path] = ()
    ) -> None:
        """`paths` are those that an earlier look at the rendered chart found to be secret."""
        self._stored = [manifest.content for manifest in rendered if is_secret(manifest.content)]
        stored_text = "\n".join(text for content in self._stored for text in _texts_of(content))
        found = [
            (path, leaf)
            for values in every_values
            for path, leaf, looks_secret in _leaves(values, (), False)
            if looks_secret
            or path in paths
            or (isinstance(leaf, str) and leaf.strip() and _holds(stored_text, leaf.strip()))
        ]
        self._paths = {path for path, _ in found}
        texts = {text for _, leaf in found for text in (str(leaf), *str(leaf).splitlines())}
        self._as_secret = {
            "kind": "Secret",
            "data": {text: base64.b64encode(text.encode()).decode() for text in texts},
        }

    @property
    def paths(self) -> tuple[_Path, ...]:
        return tuple(sorted(self._paths, key=str))

    def scrubbed(self, message: str) -> str:
        return scrubbed(message, self._as_secret, *self._stored)

    def one_line(self, error: Exception) -> str:
        line = " ".join(self.scrubbed(str(error)).split())
        return line if len(line) <= _LONGEST_MESSAGE else f"{line[:_LONGEST_MESSAGE]}…"

    def diff(self, old: dict[str, Any] | None, new: dict[str, Any]) -> tuple[str, ...]:
        """Shows which secrets changed, and nothing more of them."""
        before = self._masked(old, new, (), "(hidden, before)") if old else None
        return unified_diff(before, self._masked(new, old, (), "(hidden, after)") or None)

    def concealed(self, manifest: Manifest) -> Manifest:
        """For showing only: a chart may copy a password into any object."""
        content = masked(manifest.content)
        name = {
            field: content["metadata"][field]
            for field in ("name", "namespace")
            if field in content["metadata"]
        }
        shown = self._scrubbed_tree(content) | {"apiVersion": manifest.api_version, "kind": manifest.kind}
        return Manifest(shown | {"metadata": shown["metadata"] | name}, manifest.location)

    def _scrubbed_tree(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._scrubbed_tree(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._scrubbed_tree(item) for item in value]
        return self.scrubbed(value) if isinstance(value, str) and self._paths else value

    def _masked(self, value: Any, other: Any, path: _Path, if_changed: str) -> Any:
        if not isinstance(value, dict | list):
            if path not in self._paths:
                return value
            return "(hidden)" if other is None or same_values(value, other) else if_changed
        others = _children(other)
        shown = {
            step: self._masked(item, others.get(step), (*path, step), if_changed)
            for step, item in _children(value).items()
        }
        return shown if isinstance(value, dict) else list(shown.values())


def _children(value: Any) -> dict[Any, Any]:
    return value if isinstance(value, dict) else dict(enumerate(value)) if isinstance(value, list) else {}


def _leaves(value: Any, path: _Path, under_secret: bool) -> Iterator[tuple[_Path, Any, bool]]:
    if isinstance(value, dict | list):
        for step, item in _children(value).items():
            yield from _leaves(item, (*path, step), under_secret or _is_secret_key(step, value))
    elif not isinstance(value, bool | None):
        yield path, value, under_secret or bool(_SECRET_TEXT.search(str(value)))


def _is_secret_key(key: str | int, holder: Any) -> bool:
    if key == "value":  # As in a container's `env`.
        key = str(holder.get("name", ""))
    elif key == "key" and ("effect" in holder or "operator" in holder):  # A toleration or a requirement.
        return False
    return bool(_SECRET_KEY.search(str(key))) and not _NAMES_A_SECRET.search(str(key))


def _texts_of(secret: dict[str, Any]) -> Sequence[str]:
    texts = [str(text) for field in ("data", "stringData") for text in _children(secret.get(field)).values()]
    for encoded in _children(secret.get("data")).values():
        try:
            texts.append(base64.b64decode(str(encoded)).decode(errors="replace"))
        except ValueError:
            continue  # It is among the texts as it stands.
    return texts


def _holds(text: str, value: str) -> bool:
    """As a whole word, so that a short value is not found by chance in a certificate."""
    return value in text and bool(re.search(rf"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])", text))
