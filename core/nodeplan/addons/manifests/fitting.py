"""Objects that run pods: which of them no node would accept."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from nodeplan.addons.manifests.manifest import Manifest, ObjectKey
from nodeplan.kube.node import Node
from nodeplan.scheduling.analysis.fit import MalformedPodSpec, fit


class Unfit(NamedTuple):
    reason: str
    malformed: bool
    """The pod's spec could not be read, so no node was tried."""

    @property
    def type(self) -> str:
        """Of the diagnostic."""
        return "malformed_pod_spec" if self.malformed else "fits_no_node"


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
