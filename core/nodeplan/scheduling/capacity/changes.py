"""Each workload of a proposal beside the pods that it has, with the pods that it would make."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from nodeplan.cluster.kind import Owner
from nodeplan.cluster.pods import Pod
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.storage import CLAIM_KIND, STORAGE_CLASS_KIND, VOLUME_KIND, Claim
from nodeplan.cluster.workloads import Workload
from nodeplan.kube.resources import CLAIMS, STORAGE_CLASSES
from nodeplan.scheduling.capacity.admission import Admitter
from nodeplan.scheduling.capacity.proposal import Proposal
from nodeplan.scheduling.capacity.quotas import Quotas
from nodeplan.scheduling.simulator.replacements import tied

_ROLLING_KINDS = ("Deployment", "StatefulSet", "DaemonSet")


@dataclass(frozen=True)
class Template:
    pod: Pod
    """As it is admitted, with no name of its own."""
    refusal: str
    """Why the API server creates no such pod."""

    def named(self, suffix: object, claims: Iterable[str] = ()) -> Pod:
        pod = self.pod
        name = pod.name if pod.controller is None else f"{pod.name}-{suffix}"
        return replace(pod, name=name, uid=f"{pod.uid} {suffix}", claims=(*pod.claims, *claims))

    def on(self, node: str) -> Pod:
        """A DaemonSet's pod."""
        pod = self.named(f"on-{node}")
        return pod if pod.needs.unreadable else replace(pod, needs=tied(pod.needs.spec.of_daemon(), node))


@dataclass(frozen=True)
class Change:
    workload: Workload
    """As proposed, with the replicas that are wanted."""
    new: Template
    old: Template | None
    """None if it does not run yet, or keeps its template."""
    pods: Sequence[Pod]
    """Those that it has now."""
    doubts: tuple[str, ...]
    unplaceable: frozenset[str] = frozenset()
    """The claims that are left out of its pods, since it is not known where their volumes are made."""

    @property
    def rolls(self) -> bool:
        """Whether its controller replaces the pods of the old template."""
        return bool(self.old) and not (self.workload.paused or self.workload.updates_on_delete)

    def of_ordinal(self, ordinal: int) -> Pod:
        """A StatefulSet's pod."""
        is_held_back = ordinal - self.workload.first_ordinal < self.workload.partition
        claims = (name for name in _claims_of(self.workload, ordinal) if name not in self.unplaceable)
        return (self.old if self.old and is_held_back else self.new).named(ordinal, claims)


def changes_of(proposal: Proposal, state: ClusterState) -> tuple[list[Change], ClusterState, Quotas]:
    """With the state in which the proposal's other objects, and the claims of new pods, exist."""
    counts, state = proposal.counts(state), proposal.beside(state)
    admitter, quotas = Admitter(state), Quotas(state, {key.namespace for key in counts})
    claims, changes = _Claims(state, proposal), []

    def template(workload: Workload, revision: str) -> tuple[Template, list[str]]:
        admission = admitter.admit(workload)
        pod = _pod(workload, revision, state)
        pod = replace(pod, needs=admission.needs, requests=admission.needs.requests)
        return Template(pod, admission.refusal or quotas.unset(pod)), list(admission.doubts)

    for key, count in counts.items():
        current, pods = state.workloads.get(key), state.replicas.pods.get(key, [])
        workload = replace(proposal.workloads.get(key) or state.workloads[key], replicas=count)
        if key.kind in ("Job", "Pod") and (current or pods):
            continue
        if key.kind == "Job":
            workload = replace(workload, replicas=workload.wanted)
        is_changed = key in proposal.workloads and key not in proposal.same_template
        if is_changed and current and key.kind == "Deployment" and workload.paused:
            workload, is_changed = replace(current, replicas=count), False
        old = template(current, "")[0] if current and is_changed and key.kind in _ROLLING_KINDS else None
        new, doubts = template(workload, "proposed" if is_changed else "")
        unplaceable, makes_claims = claims.add(workload, doubts)
        new = dataclasses.replace(
            new,
            pod=replace(new.pod, claims=tuple(each for each in workload.claims if each not in unplaceable)),
        )
        doubts += quotas.doubts(new.pod, makes_claims=makes_claims)
        doubts += claims.shared(workload, overlaps=bool(old and workload.rollout_steps[0]))
        if not current and (
            cause := next((why for kind, why in state.unread.items() if kind.kind == key.kind), "")
        ):
            doubts.append(f"Whether it runs already is not known: {cause}")
        changes.append(Change(workload, new, old, pods, tuple(dict.fromkeys(doubts)), unplaceable))
    return changes, claims.state(), quotas


def _pod(workload: Workload, revision: str, state: ClusterState) -> Pod:
    """Without a revision, it is of the template that runs."""
    key, labels, owner = workload.key, dict(workload.labels), None
    if key.kind == "Deployment":
        newest = max(state.replicas.pods.get(key, ()), key=lambda pod: pod.created, default=None)
        running = dict(newest.labels).get("pod-template-hash") if newest else None
        labels["pod-template-hash"] = digest = revision or running or "current"
        owner = Owner("ReplicaSet", f"{key.name}-{digest}", True, "apps/v1")
    elif key.kind != "Pod":
        owner = Owner(key.kind, key.name, True, "batch/v1" if key.kind == "Job" else "apps/v1")
        if key.kind == "StatefulSet":
            labels["controller-revision-hash"] = revision or workload.revision
        elif key.kind == "Job":
            labels |= dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), key.name)
    uid = f"{key} {revision}"
    return Pod(key.namespace, key.name, uid, "", key, owner, tuple(labels.items()), claims=workload.claims)


def _claims_of(workload: Workload, ordinal: int) -> list[str]:
    return [f"{name}-{workload.name}-{ordinal}" for name in workload.claim_templates]


class _Claims:
    """The claims that do not exist yet: those of the proposal, and those that StatefulSets would make."""

    def __init__(self, state: ClusterState, proposal: Proposal) -> None:
        self._state, self._claims = state, dict(state.of(CLAIM_KIND))
        self._classes = state.of(STORAGE_CLASS_KIND)
        self._default = next((name for name, each in self._classes.items() if each.is_default), "")
        self._proposed = {
            name
            for name, claim in proposal.objects.get(CLAIMS, {}).items()
            if self._claims.get(name) is claim
        }

    def state(self) -> ClusterState:
        if not self._state.has(CLAIMS):
            return self._state
        return dataclasses.replace(self._state, objects={**self._state.objects, CLAIMS: self._claims})

    def add(self, workload: Workload, doubts: list[str]) -> tuple[frozenset[str], bool]:
        """Returns the claims whose volumes may be made anywhere, and whether any claim is new."""
        new = {
            name: self._claims[full_name]
            for name in workload.claims
            if (full_name := f"{workload.namespace}/{name}") in self._proposed
        }
        # One more, for the question of how many more would fit.
        for ordinal in range(workload.first_ordinal, workload.first_ordinal + workload.replicas + 1):
            for name, storage_class in zip(
                _claims_of(workload, ordinal), workload.claim_classes, strict=True
            ):
                if f"{workload.namespace}/{name}" not in self._claims:
                    new[name] = Claim("", False, storage_class, "", False, False, False, 0)
            if not workload.claim_templates:
                break
        spare = _claims_of(workload, workload.first_ordinal + workload.replicas)
        unplaceable = set()
        for name, claim in new.items():
            claim = claim._replace(storage_class=claim.storage_class or self._default)
            self._claims[f"{workload.namespace}/{name}"] = claim
            if self._is_made_anywhere(claim):
                unplaceable.add(name)
        if unknown := sorted(unplaceable.difference(spare)):
            doubts.append(f"Its claim {unknown[0]} is new, and where its volume will be is not known.")
        return frozenset(unplaceable), bool(new.keys() - spare)

    def _is_made_anywhere(self, claim: Claim) -> bool:
        """Whether it may get a volume before its pod has a node."""
        found = self._classes.get(claim.storage_class)
        if claim.is_prebound or not (self._state.has(STORAGE_CLASSES) and self._classes):
            return True
        if found and found.waits_for_pod:
            return False
        return bool(found and found.driver) or any(
            each.is_free for each in self._state.of(VOLUME_KIND).values()
        )

    def shared(self, workload: Workload, *, overlaps: bool) -> Iterator[str]:
        """Doubts about the claims that several of its pods would use at once."""
        for name in workload.claims if overlaps or workload.replicas > 1 else ():
            claim = self._claims.get(full_name := f"{workload.namespace}/{name}")
            volume = self._state.of(VOLUME_KIND).get(claim.volume) if claim else None
            is_attached = volume and (volume.driver or volume.is_built_in_disk)
            if claim and claim.for_one_node and (is_attached or full_name in self._proposed):
                yield f"Its pods share the ReadWriteOnce claim {name}, so start only on the same node."
