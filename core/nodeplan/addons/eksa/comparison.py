"""What an edit to a cluster file changes in the objects, and which machines Cluster API replaces for it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from nodeplan.addons.eksa.control_plane import ControlPlane
from nodeplan.addons.eksa.rendering.formats import Data
from nodeplan.files.diff import unified_diff
from nodeplan.files.scalars import typed
from nodeplan.files.tree import Document
from nodeplan.inventory.formats.eksa.fields import field_at
from nodeplan.inventory.formats.eksa.node_groups import WORKERS, WorkerGroup
from nodeplan.inventory.formats.eksa.objects import checked
from nodeplan.inventory.formats.eksa.referenced import Machine
from nodeplan.kube.kinds import dig
from nodeplan.text import listed

_SIGNS = {"add": "[+]", "update": "[~]", "remove": "[-]"}


class ObjectChange(NamedTuple):
    kind: str
    name: str
    operation: Literal["add", "update", "remove"]
    diff: tuple[str, ...]


class MachineChange(NamedTuple):
    group: str
    outcome: Literal["added", "removed", "replaced", "scaled"]
    reasons: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.group}: machines are {self.outcome} ({listed(self.reasons, 8)})"


@dataclass(frozen=True)
class Comparison:
    objects: tuple[ObjectChange, ...]
    machines: tuple[MachineChange, ...]
    notes: tuple[str, ...]

    def lines(self) -> Iterator[str]:
        for kind, name, operation, diff in self.objects:
            yield f"{_SIGNS[operation]} {kind} {name}"
            yield from (f"    {line}" for line in diff)
        yield "" if self.objects else "No control-plane object changes."
        yield from map(str, self.machines)
        if all(change.outcome != "replaced" for change in self.machines):
            yield "No machine is replaced."
        yield from self.notes

    def as_json(self) -> Data:
        return {
            "version": 1,
            "objects": [change._asdict() for change in self.objects],
            "machines": [change._asdict() for change in self.machines],
            "notes": self.notes,
        }


class _Machines(NamedTuple):
    """One group of machines."""

    size: str
    made_from: Data
    """A change to any of this replaces them."""


def compare(old: ControlPlane, new: ControlPlane) -> Comparison:
    before, after = _groups(old), _groups(new)
    machines = (_machine_change(name, before.get(name), after.get(name)) for name in after | before)
    objects = tuple(_object_changes(old.objects(), new.objects()))
    return Comparison(objects, tuple(filter(None, machines)), tuple(_notes(old, new, objects)))


def _object_changes(old: Sequence[Data], new: Sequence[Data]) -> Iterator[ObjectChange]:
    before, after = ({(o["kind"], o["metadata"]["name"]): o for o in objects} for objects in (old, new))
    for key in after | before:
        if diff := unified_diff(before.get(key), after.get(key)):
            yield ObjectChange(
                *key, "add" if key not in before else "update" if key in after else "remove", diff
            )


def _notes(old: ControlPlane, new: ControlPlane, changes: Sequence[ObjectChange]) -> Iterator[str]:
    if old.file.name != new.file.name:
        yield f"{new.file.name} is another cluster than {old.file.name}: a new name creates a new cluster."
    for kind, name, operation, _ in changes:
        if (kind, operation) == ("NutanixMachineTemplate", "update"):
            option = "--control-plane-template" if name == new.control_plane_template else "--etcd-template"
            yield f"Machine templates are immutable: render the new {name} with {option} {_next_name(name)}."


def _next_name(name: str) -> str:
    numbered = re.fullmatch(r"(.*-)([0-9]{1,18})", name)
    return f"{numbered[1]}{int(numbered[2]) + 1}" if numbered else f"{name}-2"


def _machine_change(group: str, old: _Machines | None, new: _Machines | None) -> MachineChange | None:
    if old is None or new is None:
        count = next(machines.size for machines in (old, new) if machines)
        return MachineChange(group, "added" if new else "removed", (f"count {count}",))
    reasons = tuple(dict.fromkeys(_differences(old.made_from, new.made_from, "")))
    scaling = (f"count {new.size}, was {old.size}",) if old.size != new.size else ()
    if reasons:
        return MachineChange(group, "replaced", reasons + scaling)
    return MachineChange(group, "scaled", scaling) if scaling else None


def _differences(old: Any, new: Any, name: str) -> Iterator[str]:
    """The name of each field, flag or file that differs."""
    old_parts, new_parts = _parts(old), _parts(new)
    if old_parts is None or new_parts is None:
        if old != new:
            yield name
    else:
        for key in {**new_parts, **old_parts}:
            yield from _differences(old_parts.get(key), new_parts.get(key), key)


def _parts(value: Any) -> Mapping[str, Any] | None:
    """None for what is best named as a whole, such as an identifier."""
    if isinstance(value, dict):
        return None if "type" in value else value
    if isinstance(value, list) and value:
        if all(dig(item, "path") for item in value):
            return {item["path"]: list(item.items()) for item in value}
        if all(dig(item, "name") and dig(item, "value") for item in value):
            return {item["name"]: item["value"] for item in value}
    return None


def _groups(cluster: ControlPlane) -> dict[str, _Machines]:
    specs = {(o["kind"], o["metadata"]["name"]): o.get("spec", {}) for o in cluster.objects()}
    by_kind = {kind: spec for (kind, _), spec in specs.items()}
    # A masked URL hides a new password, which still replaces machines.
    proxy = {"proxyConfiguration": cluster.file.spec.proxy}
    etcd = None
    if spec := by_kind.get("EtcdadmCluster"):
        template = specs["NutanixMachineTemplate", cluster.etcd_template]
        etcd = _Machines(str(spec["replicas"]), proxy | template | spec["etcdadmConfigSpec"])
    spec = by_kind["KubeadmControlPlane"]
    config = spec["kubeadmConfigSpec"]
    # CoreDNS is upgraded in place.
    del config["clusterConfiguration"]["dns"]
    template = specs["NutanixMachineTemplate", cluster.control_plane_template]
    made_from = {"version": spec["version"], **proxy, **template, **config, "etcd endpoints": etcd}
    groups = {"control plane": _Machines(str(spec["replicas"]), made_from)} | ({"etcd": etcd} if etcd else {})
    for index, group in enumerate(cluster.file.spec.workers):
        groups[f"worker group {group.name}"] = _workers(cluster, group, f"{WORKERS}.{index}")
    return groups


def _workers(cluster: ControlPlane, group: WorkerGroup, path: str) -> _Machines:
    """Their objects are not rendered, so this goes by the fields of the file that reach them."""
    file, spec = cluster.file, cluster.file.spec
    machine = file.worker_machines.get(group.name)
    made_from = {
        "labels": sorted(group.labels.items()),
        "taints": {declared.taint for declared in group.taints},
        "kubernetesVersion": group.kubernetes_version or spec.kubernetes_version,
        "kubeletConfiguration": typed(field_at(file.document, f"{path}.kubeletConfiguration").content),
        "machineGroupRef": machine and _machine_fields(machine),
        "failureDomains": set(file.datacenter.spec.domains_of(group.name)),
        "resolvConf": spec.cluster_network.dns.resolv_conf.path,
        "proxyConfiguration": spec.proxy,
        "registryMirrorConfiguration": spec.mirror,
    }
    return _Machines(group.expected, made_from)


def _machine_fields(document: Document) -> Any:
    """Checked if it can be, so that another spelling of the same size is no change."""
    machine = checked(Machine, document, [])
    return machine.spec.model_dump(by_alias=True) if machine else typed(field_at(document, "spec").content)
