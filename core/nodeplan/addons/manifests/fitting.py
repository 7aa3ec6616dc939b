"""Objects that run pods: which of them need more room, and which no node would accept."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import msgspec

from nodeplan.addons.manifests.manifest import Manifest, ObjectKey
from nodeplan.kube.kinds import POD_SPEC_PATHS, dig
from nodeplan.kube.needs import needs_of
from nodeplan.kube.node import Node
from nodeplan.kube.pod_spec import PodSpec
from nodeplan.scheduling.analysis.fit import MalformedPodSpec, fit


class Unfit(NamedTuple):
    reason: str
    malformed: bool
    """The pod's spec could not be read, so no node was tried."""

    @property
    def type(self) -> str:
        """Of the diagnostic."""
        return "malformed_pod_spec" if self.malformed else "fits_no_node"


def needs_room(new: Manifest, old: Manifest | None) -> bool:
    """Whether the object gets more pods than it has as `old`, or pods that ask something else of a node."""
    if new.kind in ("CronJob", "PodTemplate") or not new.pod_specs or _replicas(new) == 0:
        return False
    return old is None or _replicas(new) > _replicas(old) or _asked(new) != _asked(old)


def _replicas(manifest: Manifest) -> int:
    count = dig(manifest.content, "spec", "parallelism" if manifest.kind == "Job" else "replicas")
    return count if isinstance(count, int) else 1


def _asked(manifest: Manifest) -> list[Any]:
    """A custom resource keeps its counts where it likes, so any change of its spec may add pods."""
    if manifest.group_kind not in POD_SPEC_PATHS:
        return [manifest.content.get("spec")]
    try:
        return [needs_of(msgspec.convert(spec, PodSpec)).asked for spec in manifest.pod_specs]
    except msgspec.ValidationError:
        return manifest.pod_specs


def unfit_workloads(manifests: Iterable[Manifest], nodes: Collection[Node]) -> dict[ObjectKey, Unfit]:
    unfit = {}
    for manifest in manifests:
        for pod_spec in manifest.pod_specs:
            try:
                found = fit(pod_spec, nodes, daemon=manifest.kind == "DaemonSet")
            except MalformedPodSpec as error:
                unfit[manifest.key] = Unfit(str(error), malformed=True)
            else:
                if not found.accepted:
                    unfit[manifest.key] = Unfit(str(found), malformed=False)
    return unfit
