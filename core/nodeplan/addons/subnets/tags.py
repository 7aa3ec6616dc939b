"""Which subnet tags an inventory wants, and how they differ from those that are there."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from nodeplan.addons.subnets.tag_record import RecordedTag
from nodeplan.diagnostics import Diagnostic
from nodeplan.inventory.entries.subnets import Ownership, Subnets
from nodeplan.steps import Operation, Step
from nodeplan.text import listed

_PUBLIC_ROLE = "kubernetes.io/role/elb"
_PRIVATE_ROLE = "kubernetes.io/role/internal-elb"
_ROLES = (_PUBLIC_ROLE, _PRIVATE_ROLE)
_CLUSTER_PREFIX = "kubernetes.io/cluster/"

CurrentTags = Mapping[str, Mapping[str, str]]
"""By subnet and key. It holds every subnet that was asked about."""


class Tag(NamedTuple):
    subnet_id: str
    key: str
    value: str


class TagChange(NamedTuple):
    subnet_id: str
    key: str
    old: str | None
    value: str | None

    def is_done(self, tags: Mapping[str, str]) -> bool:
        found = tags.get(self.key)
        return found == self.value or (found == "" and self.value is not None and self.key in _ROLES)

    @property
    def removes_role(self) -> bool:
        return self.value is None and self.key in _ROLES

    @property
    def step(self) -> Step:
        sides = (("-", self.old), ("+", self.value))
        diff = tuple(f"{sign}{self.key}={value}" for sign, value in sides if value is not None)
        facts = {"subnetId": self.subnet_id, "key": self.key, "value": self.value, "old": self.old}
        if self.value is None:
            operation, summary = Operation.REMOVE, self.key
        elif self.old is None:
            operation, summary = Operation.ADD, f"{self.key}={self.value}"
        else:
            operation, summary = Operation.UPDATE, f"{self.key}={self.value} (was {self.old})"
        return Step(operation, self.subnet_id, summary, diff, facts)


def wanted_tags(subnets: Subnets | None) -> list[Tag]:
    """Public subnets, then private ones, each with its role tag before its cluster tag."""
    if subnets is None:
        return []
    tags = (
        Tag(subnet, key, value)
        for role, ids in ((_PUBLIC_ROLE, subnets.public), (_PRIVATE_ROLE, subnets.private))
        for subnet in ids
        for key, value in ((role, "1"), (_CLUSTER_PREFIX + subnets.cluster_name, subnets.ownership.value))
        if key == role or subnets.cluster_tag
    )
    return list(dict.fromkeys(tags))


def compare_tags(
    subnets: Subnets | None, recorded: Sequence[RecordedTag], current: CurrentTags
) -> tuple[list[TagChange], list[Diagnostic]]:
    """The changes, removals last, and the warnings."""
    wanted = wanted_tags(subnets)
    changes = [
        TagChange(subnet, key, old, value)
        for subnet, key, value in wanted
        if (old := current[subnet].get(key)) != value and not (key in _ROLES and old == "")
    ]
    warnings = list(_sharing_warnings(subnets, recorded, current)) if subnets else []
    declared = {(tag.subnet_id, tag.key) for tag in wanted}
    for tag in recorded:
        there = current[tag.subnet_id]
        # A tag with another value is no longer the one that we set.
        if tag.identity in declared or there.get(tag.key) != tag.value:
            continue
        ours = {tag.cluster_name, *_own_names(tag.subnet_id, subnets, recorded)}
        if tag.key in _ROLES and (others := _other_clusters(there, ours)):
            text = f"{tag.subnet_id} keeps {tag.key} while it is tagged for {listed(others)}."
            warnings.append(Diagnostic.warning("role_tag_kept", text))
        else:
            changes.append(TagChange(tag.subnet_id, tag.key, tag.value, None))
            if tag.key in _ROLES and there.get(_CLUSTER_PREFIX + tag.cluster_name) != Ownership.OWNED:
                text = (
                    f"{tag.subnet_id} loses {tag.key}. Any other cluster that uses it without a cluster tag "
                    "will stop finding it."
                )
                warnings.append(Diagnostic.warning("role_tag_removed", text))
    return changes, warnings


def clusters_of(tags: Mapping[str, str]) -> list[str]:
    return _other_clusters(tags, ())


def _sharing_warnings(
    subnets: Subnets, recorded: Sequence[RecordedTag], current: CurrentTags
) -> Iterator[Diagnostic]:
    """The controller takes a subnet with its cluster's tag or with none, but not one with only others'."""
    for subnet in dict.fromkeys(subnets.public + subnets.private):
        tags = current[subnet]
        others = _other_clusters(tags, _own_names(subnet, subnets, recorded))
        if not subnets.cluster_tag:
            ours = (subnet, _CLUSTER_PREFIX + subnets.cluster_name)
            if others and (ours[1] not in tags or any(tag.identity == ours for tag in recorded)):
                text = (
                    f"{subnet} is tagged for {listed(others)}, so without a cluster tag of its own this "
                    "cluster will not find it. Remove cluster_tag: false."
                )
                yield Diagnostic.warning("cluster_tag_needed", text)
        elif others and subnets.ownership is Ownership.OWNED:
            text = f"{subnet} is claimed as owned, but is also tagged for {listed(others)}. Use shared."
            yield Diagnostic.warning("subnet_is_shared", text)
        elif not clusters_of(tags) and any(role in tags for role in _ROLES):
            text = (
                f"{subnet} has a role tag and no cluster tag, so every cluster in its VPC can use it. The "
                "first cluster tag takes it away from the others. To avoid that, set cluster_tag: false."
            )
            yield Diagnostic.warning("first_cluster_tag", text)


def _own_names(subnet: str, subnets: Subnets | None, recorded: Sequence[RecordedTag]) -> set[str]:
    """The cluster's name, and any earlier one under which we gave this subnet a cluster tag."""
    earlier = {tag.cluster_name for tag in recorded if tag.subnet_id == subnet and tag.key not in _ROLES}
    return earlier | ({subnets.cluster_name} if subnets else set())


def _other_clusters(tags: Mapping[str, str], ours: Collection[str]) -> list[str]:
    names = (key.removeprefix(_CLUSTER_PREFIX) for key in tags if key.startswith(_CLUSTER_PREFIX))
    return sorted(name for name in names if name not in ours)
