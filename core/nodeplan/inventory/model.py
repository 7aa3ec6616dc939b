"""An inventory once it is read: frozen data, and each node's resolved values.

It imports no pydantic, so that the app can list nodes before that has loaded.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from nodeplan.errors import Location, Problem
from nodeplan.inventory.sources import Sources, source_folders
from nodeplan.inventory.values import NO_VALUES, Layer, Settings, Values, merge, merge_values
from nodeplan.kube.node import Field, Node
from nodeplan.kube.selectors import Selector
from nodeplan.kube.syntax import is_kubernetes_key
from nodeplan.text import listed, suggestion

if TYPE_CHECKING:
    from nodeplan.inventory.releases import Release
    from nodeplan.inventory.subnets import Subnets

DEFAULT_PREFIX = "kustodian.io"


class Role(StrEnum):
    CONTROLLER = "controller"
    WORKER = "worker"
    CONTROLLER_WORKER = "controller+worker"

    @property
    def is_controller(self) -> bool:
        return self is not Role.WORKER

    @property
    def is_worker(self) -> bool:
        return self is not Role.CONTROLLER


class Prune(StrEnum):
    PREFIX = "prefix"
    OWNED = "owned"


def record_key_for(label_prefix: str) -> str:
    return f"{label_prefix}/nodeplan-owned" if label_prefix else "nodeplan-owned"


def is_record_key(annotation: str) -> bool:
    """Under any prefix."""
    return annotation.rpartition("/")[2] == record_key_for("")


@dataclass(frozen=True, slots=True)
class Profile:
    name: str
    location: Location
    values: Values
    display_name: str = ""
    description: str = ""
    expected_nodes: str = ""
    """How many nodes should have it, as `3` or `1 to 5`, where the file says so."""


@dataclass(frozen=True, slots=True)
class DeclaredNode:
    name: str
    location: Location
    role: Role
    address: str
    profile: str
    values: Values
    ssh: Settings


@dataclass(frozen=True, slots=True)
class Pool:
    name: str
    location: Location
    profile: str
    selector: Selector = field(default_factory=Selector)
    annotation_selector: Selector = field(default_factory=Selector)

    def matches(self, node: Node) -> bool:
        return self.selector.matches(node.labels) and self.annotation_selector.matches(node.annotations)

    def selected_keys(self, on: Field) -> frozenset[str]:
        if on is Field.TAINT:
            return frozenset()
        return (self.selector if on is Field.LABEL else self.annotation_selector).keys


@dataclass(frozen=True, slots=True)
class Addons:
    releases: "tuple[Release, ...]" = ()
    subnets: "Subnets | None" = None
    warnings: tuple[Problem, ...] = ()


@dataclass(frozen=True, slots=True)
class ResolvedNode:
    """What the inventory wants of one node."""

    name: str
    values: Values
    profiles: tuple[str, ...] = ()
    """Its pools' profiles, then its own. Unknown ones too."""
    pools: tuple[Pool, ...] = ()
    declared: DeclaredNode | None = None
    """None for a node that only pools cover."""
    ssh: Settings = field(default_factory=dict)
    problems: tuple[str, ...] = ()
    """Why nothing may be written to it."""
    unknown_profiles: tuple[str, ...] = ()
    """These bar writing too, but are reported once, by the inventory."""


@dataclass(frozen=True, kw_only=True)
class Inventory:
    """Another kind of file can subclass this, overriding `resolve` and `protects`."""

    is_eksa: ClassVar[bool] = False
    """Lets callers import that package only when it is needed."""

    cluster: str
    file: Path
    context: str = ""
    cluster_id: str = ""
    """The UID of the `kube-system` namespace of the only cluster that it may be applied to."""
    label_prefix: str = DEFAULT_PREFIX
    prune: Prune = Prune.PREFIX
    ssh: Settings = field(default_factory=dict)
    profiles: Mapping[str, Profile] = field(default_factory=dict)
    nodes: Mapping[str, DeclaredNode] = field(default_factory=dict)
    """In the order listed."""
    pools: tuple[Pool, ...] = ()
    manifests: tuple[Path, ...] = ()
    addons: Addons = field(default_factory=Addons)
    sources: Sources = field(default_factory=Sources)
    warnings: tuple[Problem, ...] = ()
    notice: str = ""
    """Said whenever a plan would change a node."""
    editable: bool = True
    """Whether nodeplan can write edits back to this kind of file."""

    @property
    def digests(self) -> Mapping[Path, bytes]:
        """Of each file that was read."""
        return {Path(file): bytes.fromhex(digest) for file, digest in self.sources.digests.items()}

    @property
    def folders(self) -> tuple[Path, ...]:
        """Those that hold its files, or are searched for them."""
        return tuple(sorted(source_folders(self.sources)))

    @cached_property
    def record_key(self) -> str:
        """The annotation that records what this inventory set on a node."""
        return record_key_for(self.label_prefix)

    @cached_property
    def pruned_prefix(self) -> str | None:
        """What the key of a label starts with if it goes whenever it is not declared."""
        prefix = f"{self.label_prefix}/"
        prunes = self.label_prefix and self.prune is Prune.PREFIX and not is_kubernetes_key(prefix)
        return prefix if prunes else None

    @property
    def controllers(self) -> list[DeclaredNode]:
        return [node for node in self.nodes.values() if node.role.is_controller]

    @property
    def workers(self) -> list[DeclaredNode]:
        return [node for node in self.nodes.values() if node.role.is_worker]

    @property
    def primary_controller(self) -> DeclaredNode | None:
        return next(iter(self.controllers), None)

    @property
    def profiles_in_use(self) -> list[Profile]:
        return [profile for name, profile in self.profiles.items() if name in self._profile_users]

    @cached_property
    def problems(self) -> tuple[Problem, ...]:
        """One for each unknown profile. The inventory still opens, and its other nodes proceed."""
        return self.unknown_profiles(self.profiles)

    def unknown_profiles(self, known: Collection[str]) -> tuple[Problem, ...]:
        problems = []
        for profile, users in self._profile_users.items():
            if profile not in known:
                names = [f"pool {user.name}" if isinstance(user, Pool) else user.name for user in users]
                message = (
                    f"unknown profile {profile!r}, named by {listed(names, len(names))}. "
                    f"Nothing is written to such a node.{suggestion(profile, known)}"
                )
                problems.append(Problem(users[0].location, message))
        return tuple(problems)

    def resolve(self, name: str, live: Node | None = None) -> ResolvedNode | None:
        """None if the inventory does not cover the node. Pools count only if the live node is given."""
        declared = self.nodes.get(name)
        pools = tuple(pool for pool in self.pools if pool.matches(live)) if live else ()
        if declared is None and not pools:
            return None
        values, conflicts = self._pooled_values(pools)
        profiles = [pool.profile for pool in pools]
        ssh = self.ssh
        if declared:
            if declared.profile:
                profiles.append(declared.profile)
            if profile := self.profiles.get(declared.profile):
                values = merge_values(values, profile.values)
            values, ssh = merge_values(values, declared.values), merge(ssh, declared.ssh)
        named = tuple(dict.fromkeys(profiles))
        unknown = tuple(profile for profile in named if profile not in self.profiles)
        return ResolvedNode(name, values, named, pools, declared, ssh, conflicts, unknown)

    def protects(self, node: Node, field: Field, key: str) -> bool:
        """Whether something else keeps this key, so that a plan must not touch it."""
        return False

    @cached_property
    def _profile_users(self) -> Mapping[str, Sequence[DeclaredNode | Pool]]:
        users: dict[str, list[DeclaredNode | Pool]] = {}
        everyone: list[DeclaredNode | Pool] = [*self.nodes.values(), *self.pools]
        for user in everyone:
            if user.profile:
                users.setdefault(user.profile, []).append(user)
        return users

    @cached_property
    def _pooled(self) -> dict[tuple[str, ...], tuple[Values, tuple[str, ...]]]:
        return {(): (NO_VALUES, ())}

    def _pooled_values(self, pools: Sequence[Pool]) -> tuple[Values, tuple[str, ...]]:
        names = tuple(pool.name for pool in pools)
        if names not in self._pooled:
            values = NO_VALUES
            for pool in pools:
                if profile := self.profiles.get(pool.profile):
                    values = merge_values(values, _through(pool, profile.values))
            self._pooled[names] = values, _pool_conflicts(values)
        return self._pooled[names]


def _through(pool: Pool, values: Values) -> Values:
    return {
        field: {
            key: setting._replace(source=setting.source._replace(layer=Layer.POOL, name=pool.name))
            for key, setting in settings.items()
        }
        for field, settings in values.items()
    }


def _pool_conflicts(values: Values) -> tuple[str, ...]:
    return tuple(
        f"{other.source} gives the {field} {key} the value {other.value!r} ({other.source.location}) and "
        f"{setting.source} gives it {setting.value!r} ({setting.source.location}); narrow a selector"
        for field, settings in values.items()
        for key, setting in settings.items()
        for other in setting.overrode
        if other.value != setting.value
    )
