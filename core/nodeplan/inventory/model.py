"""An inventory once it is read: frozen data, and each node's resolved values.

It imports no pydantic, so that the app can list nodes before that has loaded.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from nodeplan.errors import Location, Problem
from nodeplan.inventory.pools import Pool as Pool
from nodeplan.inventory.pools import PoolIndex, pool_conflicts, through_pool
from nodeplan.inventory.profiles import Profile as Profile
from nodeplan.inventory.profiles import added_by
from nodeplan.inventory.sources import Sources, source_folders
from nodeplan.inventory.values import (
    NO_VALUES,
    NOTHING,
    Role,
    Setting,
    Settings,
    Values,
    Wanted,
    merge,
    overlay,
)
from nodeplan.kube.node import Field, Node
from nodeplan.kube.syntax import is_kubernetes_key
from nodeplan.text import listed, suggestion

if TYPE_CHECKING:
    from nodeplan.inventory.entries.releases import Release
    from nodeplan.inventory.entries.subnets import Subnets

DEFAULT_PREFIX = "kustodian.io"


class Prune(StrEnum):
    PREFIX = "prefix"
    OWNED = "owned"


def record_key_for(label_prefix: str) -> str:
    return f"{label_prefix}/nodeplan-owned" if label_prefix else "nodeplan-owned"


def is_record_key(annotation: str) -> bool:
    """Under any prefix."""
    return annotation.rpartition("/")[2] == record_key_for("")


@dataclass(frozen=True, slots=True)
class DeclaredNode:
    name: str
    location: Location
    role: Role
    address: str
    profile: str
    values: Values
    ssh: Settings
    absent: Values = field(default_factory=lambda: NO_VALUES)

    @property
    def wanted(self) -> Wanted:
        return Wanted(self.values, self.absent)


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
    absent: Values = field(default_factory=lambda: NO_VALUES)
    """Keys that must not be there, whoever set them. A taint's may lack its effect: see `absence`."""

    def absence(self, field: Field, key: str) -> Setting | None:
        """Where the files say that this key of a live node must not be there."""
        setting = Wanted(self.values, self.absent).setting(field, key)
        return setting if setting and setting.is_absent else None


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
    strict_ignore: frozenset[str] = frozenset()
    """Live keys that `plan --strict` does not count as drift. A taint's may lack its effect."""
    ssh: Settings = field(default_factory=dict)
    defaults: Wanted = NOTHING
    """For every covered node, below all profiles."""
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
        """The digest of each file that was read."""
        return {Path(file): bytes.fromhex(digest) for file, digest in self.sources.digests.items()}

    @property
    def folders(self) -> tuple[Path, ...]:
        """The folders that hold the inventory's files, or are searched for them."""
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
        """The profiles that a node or a pool names, and those that these extend."""
        named = [profile for name, profile in self.profiles.items() if name in self._profile_users]
        in_use = {name for profile in named for name in (profile.name, *profile.ancestors)}
        return [profile for name, profile in self.profiles.items() if name in in_use]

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
        """A node's wanted values; None if it is not covered. A pool with a selector needs the live node."""
        declared = self.nodes.get(name)
        pools = self.pools_of(name, live)
        if declared is None and not pools:
            return None
        own_profile = declared.profile if declared else ""
        wanted, conflicts = self.inherited(pools, own_profile)
        ssh = self.ssh
        if declared:
            wanted, ssh = overlay(wanted, declared.wanted), merge(ssh, declared.ssh)
        named = tuple(dict.fromkeys(filter(None, [*(pool.profile for pool in pools), own_profile])))
        unknown = tuple(profile for profile in named if profile not in self.profiles)
        return ResolvedNode(
            name, wanted.values, named, pools, declared, ssh, conflicts, unknown, wanted.absent
        )

    def pools_of(self, name: str, live: Node | None) -> tuple[Pool, ...]:
        return self._pool_index.pools_of(name, live)

    def inherited(self, pools: Sequence[Pool], profile: str) -> tuple[Wanted, tuple[str, ...]]:
        """The values that lie below a node's own, and where its pools disagree."""
        names = (*(pool.name for pool in pools), profile)
        if names not in self._inherited:
            known = [pool for pool in pools if pool.profile in self.profiles]
            pooled = [self.profiles[pool.profile] for pool in known]
            layers = [through_pool(pool, self.profiles[pool.profile], pooled) for pool in known]
            own = (
                added_by(self.profiles[profile], pooled, self.profiles)
                if profile in self.profiles
                else NOTHING
            )
            self._inherited[names] = reduce(overlay, [*layers, own], self.defaults), pool_conflicts(layers)
        return self._inherited[names]

    def for_placement(self, name: str) -> Profile:
        """The profile with the taints of the defaults, which a pod on its nodes must tolerate too."""
        profile = self.profiles[name]
        taints = overlay(self.defaults, profile.wanted).values[Field.TAINT]
        return replace(profile, values={**profile.values, Field.TAINT: taints})

    @cached_property
    def selected_keys(self) -> Mapping[tuple[Field, str], Pool]:
        """Each key that a pool selects on, with the first such pool."""
        pools = reversed(self.pools)
        return {(field, key): pool for pool in pools for field in Field for key in pool.selected_keys(field)}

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
    def _pool_index(self) -> PoolIndex:
        return PoolIndex(self.pools)

    @cached_property
    def _inherited(self) -> dict[tuple[str, ...], tuple[Wanted, tuple[str, ...]]]:
        return {}
