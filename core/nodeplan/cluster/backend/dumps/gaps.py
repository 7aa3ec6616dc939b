"""The signs, in a dump's own objects, that it holds only a part of its cluster."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

import msgspec

from nodeplan.cluster.backend.replies import Named
from nodeplan.kube.node import Wire
from nodeplan.kube.pod_spec import ClaimSource
from nodeplan.kube.resources import CLAIMS, DAEMON_SETS, PODS, VOLUMES, Resource
from nodeplan.text import counted, listed


class _Owner(Wire, frozen=True):
    kind: str = ""
    name: str = ""


class _Metadata(Wire, frozen=True):
    name: str = ""
    namespace: str = "default"
    owner_references: tuple[_Owner, ...] = ()


class _Volume(Wire, frozen=True):
    persistent_volume_claim: ClaimSource | None = None


class _Spec(Wire, frozen=True):
    node_name: str = ""
    volumes: tuple[_Volume, ...] = ()
    volume_name: str = ""


class _Status(Wire, frozen=True):
    phase: str = ""
    ready_replicas: int = 0
    number_ready: int = 0


class _Object(Wire, frozen=True):
    """The few fields of pods, claims and workloads that speak of other objects."""

    metadata: _Metadata = _Metadata()
    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def full_name(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"

    @property
    def daemon_set(self) -> str:
        owners = (owner.name for owner in self.metadata.owner_references if owner.kind == "DaemonSet")
        return next((f"{self.metadata.namespace}/{name}" for name in owners), "")


_decode = msgspec.json.Decoder(_Object).decode
_DEFAULT_NAMESPACES = {"default", "kube-system"}
"""All that `kubectl cluster-info dump` covers without -A."""


class Gaps:
    def __init__(self, objects: Mapping[str, Collection[bytes]]) -> None:
        """`objects` has the JSON of the built-in kinds, by kind."""
        self._objects = objects

    @cached_property
    def pods(self) -> list[_Object]:
        return self._of("Pod")

    @cached_property
    def namespaces(self) -> set[str]:
        """The namespaces that have pods."""
        return {pod.metadata.namespace for pod in self.pods}

    def partial_kinds(self) -> Iterator[tuple[Resource, str]]:
        """The kinds of which an object must exist that the dump lacks, each with the evidence."""
        if not self.pods:
            yield PODS, "The dump holds no pods. Make it with `nodeplan snapshot`, or with pods and -A."
        claims = {claim.full_name: claim for claim in self._of(CLAIMS.kind)}
        volumes = {volume.metadata.name for volume in self._of(VOLUMES.kind)}
        # Kubernetes deletes neither a claim that a pod runs with, nor the volume of a bound claim.
        used = {
            f"{pod.metadata.namespace}/{source.claim_name}"
            for pod in self.pods
            for volume in pod.spec.volumes
            if pod.status.phase == "Running" and (source := volume.persistent_volume_claim)
        }
        bound = {claim.spec.volume_name for claim in claims.values() if claim.status.phase == "Bound"}
        if claims and (absent := sorted(used - claims.keys())):
            yield CLAIMS, f"The dump lacks claims that running pods use: {listed(absent, 3)}."
        if volumes and (absent := sorted(bound - volumes - {""})):
            yield VOLUMES, f"The dump lacks volumes that claims are bound to: {listed(absent, 3)}."
        covered = {each.metadata.namespace for each in self._of(DAEMON_SETS.kind)}
        needed = {pod.metadata.namespace for pod in self.pods if pod.daemon_set}
        if covered and (absent := sorted(needed - covered)):
            yield DAEMON_SETS, f"The dump lacks the DaemonSets of {listed(absent, 3)}."

    def missing_pods(self, listed_apart: Collection[str] | None) -> Iterator[str]:
        """A sentence for each proof that the dump leaves pods out.

        `listed_apart` has the names in the paths of the pods' lists, if each namespace has its own.
        """
        if not self.pods:
            return
        busy = {
            workload.metadata.namespace
            for kind in ("Deployment", "StatefulSet", "ReplicaSet")
            for workload in self._of(kind)
            if workload.status.ready_replicas
        }
        named = {namespace.metadata.name for namespace in self._of("Namespace")}
        if listed_apart is not None and not named.isdisjoint(listed_apart):
            busy |= named.difference(listed_apart)
        if absent := sorted(busy - self.namespaces):
            yield f"The dump lacks the pods of {counted(len(absent), 'namespace')}: {listed(absent, 3)}."
        found = Counter(pod.daemon_set for pod in self.pods)
        short = [
            f"{each.full_name} ({found[each.full_name]:,} of {each.status.number_ready:,})"
            for each in self._of(DAEMON_SETS.kind)
            if found[each.full_name] < each.status.number_ready
        ]
        if short:
            yield f"The dump lacks pods of {counted(len(short), 'DaemonSet')}: {listed(short, 3)}."

    def hints(self) -> Iterator[str]:
        """A sentence for each sign of missing pods or nodes that a whole dump can show too."""
        if not self.pods:
            return
        if len(self.namespaces) == 1 or self.namespaces <= _DEFAULT_NAMESPACES:
            where = " and ".join(sorted(self.namespaces))
            yield f"All the dump's pods are in {where}, as if it was made without -A."
        nodes = {node.metadata.name for node in self._of("Node")}
        daemons = [pod for pod in self.pods if pod.daemon_set]
        if daemons and not self._objects.get(DAEMON_SETS.kind):
            # Fargate's nodes run none, and hold one pod each.
            bare = nodes - {pod.spec.node_name for pod in daemons}
            if bare := {name for name in bare if not name.startswith("fargate-")}:
                yield f"The dump has no DaemonSet pod on {listed(sorted(bare), 3)}, unlike on other nodes."
        held = {pod.spec.node_name for pod in self.pods if pod.status.phase == "Running"}
        if absent := sorted(held - nodes - {""}):
            yield f"The dump lacks {counted(len(absent), 'node')} that pods run on: {listed(absent, 3)}."

    def _of(self, kind: str) -> list[_Object]:
        return list(map(_readable, self._objects.get(kind, ())))


def _readable(content: bytes) -> _Object:
    try:
        return _decode(content)
    except msgspec.ValidationError:
        # The analyses report a field that has the wrong type. Here it gives no evidence.
        head = msgspec.json.decode(content, type=Named).metadata
        return _Object(_Metadata(head.name, head.namespace))
