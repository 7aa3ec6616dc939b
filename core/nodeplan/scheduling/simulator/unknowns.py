"""What a picture of a cluster cannot predict, and the signs of it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from nodeplan.cluster.namespaces import NAMESPACE_LABELS_KIND, QUOTA_KIND
from nodeplan.cluster.pods import Pod
from nodeplan.cluster.state import ClusterState
from nodeplan.kube import pod_security
from nodeplan.kube.needs import Needs
from nodeplan.kube.version import NEWEST_KNOWN, release_of

if TYPE_CHECKING:
    from nodeplan.scheduling.simulator.replay import Move

ASSUMPTION = "Assumes the default scheduler profile, and that no webhook, quota or kubelet refuses a new pod."


class Unknowns:
    def __init__(self, state: ClusterState, of_nodes: Sequence[str]) -> None:
        self._state = state
        self.of_all = [*state.missing_pods, *of_nodes, *unreadable_pods(state.pods)]
        """What puts every verdict in doubt."""
        self._over_quota = {
            quota.namespace: quota.name for quota in state.of(QUOTA_KIND).values() if quota.is_exceeded
        }
        self._enforcing = {
            name: labels
            for name, labels in state.of(NAMESPACE_LABELS_KIND).items()
            if labels.get(pod_security.ENFORCE_LABEL, "privileged") != "privileged"
        }
        self.refusal_of = cache(self._refusal_of)
        self.of_version: tuple[str, ...] = ()
        """A sentence if the cluster is newer than the rules."""
        if state.version and state.version > NEWEST_KNOWN:
            runs, known = (".".join(map(str, each)) for each in (state.version, NEWEST_KNOWN))
            self.of_version = (
                f"The cluster runs Kubernetes {runs}, and nodeplan knows the rules up to {known}.",
            )

    def of(self, move: "Move") -> Iterator[str]:
        """What puts the verdict of one pod in doubt."""
        yield from filter(None, (move.doubt, self.refusal(move), *move.unknown_rules))
        yield from (rule for option in move.options for rule in option.to_place.skipped_rules)
        if quota := self._over_quota.get(move.pod.namespace):
            yield f"Its namespace is over the quota {quota}, which may refuse a new pod."

    def refusal(self, move: "Move") -> str:
        """Why the API server would not create the new pod, unless it is set to exempt it. Mostly empty."""
        if move.pod.namespace not in self._enforcing:
            return ""
        new = (pod for pod, to_place in move.options if to_place.subject.is_new)
        return next(filter(None, (self.refusal_of(pod.namespace, pod.needs) for pod in new)), "")

    def _refusal_of(self, namespace: str, needs: Needs) -> str:
        if (labels := self._enforcing.get(namespace)) is None or needs.unreadable:
            return ""
        level, running = labels[pod_security.ENFORCE_LABEL], self._state.version or NEWEST_KNOWN
        version = min(release_of(labels.get(pod_security.VERSION_LABEL, "")) or running, running)
        broken = ", ".join(pod_security.violations(needs.spec, level, version[1]))
        return broken and f"Pod Security ({level}) in namespace {namespace} refuses a new pod: {broken}."


def unreadable_pods(pods: Iterable[Pod]) -> Iterator[str]:
    """A sentence for each pod that takes room, or may, where it is not known how much."""
    for pod in pods:
        if pod.needs.unreadable and not pod.finished:
            yield f"The spec of {pod.full_name} cannot be read: {pod.needs.unreadable}"
