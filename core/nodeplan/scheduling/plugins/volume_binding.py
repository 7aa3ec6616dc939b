"""VolumeBinding and VolumeZone: where a pod's volumes are, or can be made."""

from nodeplan.cluster.storage import (
    CLAIM_KIND,
    DRIVER_KIND,
    STORAGE_CLASS_KIND,
    VOLUME_KIND,
    ZONE_LABELS,
    Claim,
    Driver,
    Volume,
)
from nodeplan.kube import resources
from nodeplan.kube.constraints import Affinity, Term
from nodeplan.kube.resources import Resource
from nodeplan.kube.selectors import Requirement
from nodeplan.kube.topology import HOST_LABEL
from nodeplan.scheduling.framework.filters import Rule, SkippedRule, StaticFilter, Step, Unschedulable
from nodeplan.scheduling.framework.obstacles import Advice, Cause, Obstacle
from nodeplan.scheduling.framework.pod_to_place import PodOnNodes
from nodeplan.scheduling.snapshot.node_arrays import Mask

_UNBOUND = "pod has unbound immediate PersistentVolumeClaims"
_HAS_NO_ZONE = Term(tuple(Requirement(key, "DoesNotExist") for key in ZONE_LABELS))


def _in_zone(key: str, values: tuple[str, ...]) -> Affinity:
    """An old label falls back to the node's current one, and a node with no such label at all passes."""
    fallback = Term((Requirement(key, "DoesNotExist"), Requirement(ZONE_LABELS[key], "In", values)))
    return Affinity((Term((Requirement(key, "In", values),)), fallback, _HAS_NO_ZONE))


def rules(subject: PodOnNodes) -> list[Rule]:
    return _Claims(subject).rules


class _Claims:
    """The rules of one pod's claims. A replacement's ephemeral volumes do not exist yet."""

    def __init__(self, subject: PodOnNodes) -> None:
        self.rules: list[Rule] = []
        pod, state, is_new = subject.pod, subject.state, subject.is_new
        self._state, self._nodes, self._namespace, self._is_new = state, subject.nodes, pod.namespace, is_new
        self._subject = subject
        self._late_failures: list[Unschedulable] = []
        for name in pod.claims:
            self._claim(name)
        for volume, storage_class in pod.needs.ephemeral:
            name = f"{pod.name}-{volume}"
            if not is_new and f"{pod.namespace}/{name}" in state.of(CLAIM_KIND):
                self._claim(name)
            else:
                self._ephemeral(name, storage_class)
        self.rules += sorted(self._late_failures, key=lambda failure: failure.reason != _UNBOUND)

    def _skip(self, message: str) -> None:
        self.rules.append(SkippedRule(message))

    def _can_read(self, *kinds: Resource) -> bool:
        unread = [kind for kind in kinds if not self._state.has(kind)]
        for kind in unread:
            self._skip(f"It depends on {kind.plural}, which could not be read.")
        return not unread

    def _confine(self, step: Step, reason: str, allowed: Mask, message: str, fix: str) -> None:
        obstacle = Obstacle(Cause.VOLUME, message, (Advice(fix),), effort=5)
        self.rules.append(StaticFilter(step, reason, ~allowed, obstacle))

    def _fail(self, words: str, message: str, fix: str, *, late: bool = False) -> None:
        failure = Unschedulable(words, Obstacle(Cause.VOLUME, message, (Advice(fix),)))
        (self._late_failures if late else self.rules).append(failure)

    def _claim(self, name: str) -> None:
        full_name = f"{self._namespace}/{name}"
        claim, quoted = self._state.of(CLAIM_KIND).get(full_name), f'persistentvolumeclaim "{name}"'
        if claim is None and not self._can_read(resources.CLAIMS):
            for volume in self._state.of(VOLUME_KIND).values():
                if volume.claim == full_name:
                    self._bound(volume)
        elif claim is None:
            self._fail(
                f"{quoted} not found", f"its claim {name} does not exist", f"create the claim {full_name}"
            )
        elif claim.is_lost:
            words = f'{quoted} bound to non-existent persistentvolume "{claim.volume}"'
            self._fail(words, f"its claim {name} has lost its volume", f"restore the volume {claim.volume}")
        elif claim.is_deleting:
            fix = f"create the claim {full_name} again once it is gone"
            self._fail(f"{quoted} is being deleted", f"its claim {name} is being deleted", fix)
        elif not claim.volume:
            self._unbound(name, claim)
        elif found := self._state.of(VOLUME_KIND).get(claim.volume):
            self._bound(found)
            if self._is_new and claim.for_one_node and self._subject.infos.claim_users[full_name] > 1:
                self._shared(name, found)
        elif self._can_read(resources.VOLUMES):
            words, message = (
                f'persistentvolume "{claim.volume}" not found',
                f"its volume {claim.volume} is gone",
            )
            self._fail(words, message, f"restore the volume {claim.volume}", late=True)

    def _bound(self, volume: Volume) -> None:
        # A driver's only volume cannot pass its limit, and attachments count only against a limit.
        others = (each for each in self._state.of(VOLUME_KIND).values() if each is not volume)
        may_pass = volume.driver and any(each.driver == volume.driver for each in others)
        if may_pass and self._can_read(resources.CSI_NODES) and volume.driver in self._nodes.driver_rows:
            self._can_read(resources.VOLUME_ATTACHMENTS)
        if affinity := volume.affinity:
            faults = (each.fault for term in affinity.terms for each in term.requirements)
            if fault := next(filter(None, faults), ""):
                self._skip(f"The node affinity of its volume {volume.name} cannot be read: {fault}")
                return
            reason = "node(s) didn't match PersistentVolume's node affinity"
            message, fix = f"its volume {volume.name} needs {affinity}", f"open or add a node with {affinity}"
            self._confine(Step.VOLUME_BINDING, reason, self._nodes.matching(affinity), message, fix)
        for key, values in volume.zones:
            allowed, where = self._nodes.matching(_in_zone(key, values)), " or ".join(values)
            message, fix = f"its volume {volume.name} is in {where}", f"open or add a node in {where}"
            self._confine(Step.VOLUME_ZONE, "node(s) had no available volume zone", allowed, message, fix)

        if volume.driver:
            self._needs_driver(volume.driver, self._reach(volume))

    def _driver(self, name: str) -> Driver:
        return self._state.of(DRIVER_KIND).get(name, Driver())

    def _reach(self, volume: Volume) -> Mask:
        return self._nodes.matching(volume.affinity) if volume.affinity else self._nodes.everywhere

    def _needs_driver(self, driver: str, reach: Mask) -> None:
        nodes, constraints = self._nodes, self._subject.pod.constraints
        is_checked = self._driver(driver).must_be_installed
        if not (lacking := nodes.lacking(driver, is_checked)).any():
            return
        if is_checked:
            reason, fix = f"{driver} CSI driver is not installed on the node", f"install {driver} on a node"
            self._confine(Step.VOLUME_LIMITS, reason, ~lacking, f"the node lacks the driver {driver}", fix)
        elif self._is_new and not lacking.all():
            closed = nodes.tainted(constraints.tolerations) | nodes.cordoned
            if open_nodes := nodes.members(lacking & reach & nodes.selected(constraints) & ~closed):
                self._skip(
                    f"It may go to {open_nodes[0].name}, which lacks {driver} and cannot mount its volume."
                )

    def _shared(self, name: str, volume: Volume) -> None:
        """The scheduler may part the pods of a ReadWriteOnce disk, and those on a second node never start."""
        is_disk = volume.is_built_in_disk or (volume.driver and self._driver(volume.driver).attaches)
        stays_together = any(rule.topology_key == HOST_LABEL for rule in self._subject.pod.needs.affinity)
        choice = self._reach(volume) & self._nodes.selected(self._subject.pod.constraints)
        if is_disk and not stays_together and choice.sum() > 1:
            self._skip(
                f"It shares the ReadWriteOnce claim {name}, so starts only on the same node as the others."
            )

    def _ephemeral(self, name: str, class_name: str | None) -> None:
        if not self._can_read(resources.CLAIMS, resources.STORAGE_CLASSES):
            return
        classes = self._state.of(STORAGE_CLASS_KIND)
        if class_name is None:
            class_name = next((found for found in classes if classes[found].is_default), "")
        if not self._is_new:
            words = f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{name}"'
            self._fail(words, f"its claim {name} is not made yet", "see the pod's events for the cause")
        elif class_name in classes and classes[class_name].waits_for_pod:
            self._unbound(name, Claim("", False, class_name, "", False, False, False, 0))
        else:
            self._skip("It gets a new ephemeral volume, and where that is made is not known.")

    def _unbound(self, name: str, claim: Claim) -> None:
        if claim.storage_class and not self._can_read(resources.STORAGE_CLASSES):
            return
        storage_class, nodes = self._state.of(STORAGE_CLASS_KIND).get(claim.storage_class), self._nodes
        if storage_class is None or not storage_class.waits_for_pod or claim.is_prebound:
            fix = f"see why the claim {self._namespace}/{name} gets no volume: its events say"
            self._fail(_UNBOUND, f"its claim {name} is not bound", fix, late=True)
            return
        allowed = nodes.nowhere
        if storage_class.driver:
            allowed = (
                nodes.matching(storage_class.topologies) if storage_class.topologies else nodes.everywhere
            )
            self._can_read(resources.CSI_DRIVERS, resources.CSI_NODES, resources.VOLUME_ATTACHMENTS)
            self._needs_driver(storage_class.driver, allowed)
            if self._driver(storage_class.driver).tracks_capacity:
                self._skip(f"Its claim {name} depends on the free capacity of {storage_class.driver}.")
        if claim.selected_node:
            allowed = allowed & nodes.named(claim.selected_node)
        elif not allowed.all():
            allowed = self._with_free_volumes(name, claim, allowed)
        message = f"no volume of the class {claim.storage_class} can be had there for its claim {name}"
        reason = "node(s) didn't find available persistent volumes to bind"
        self._confine(Step.VOLUME_BINDING, reason, allowed, message, f"add a volume of {claim.storage_class}")

    def _with_free_volumes(self, name: str, claim: Claim, allowed: Mask) -> Mask:
        if not self._can_read(resources.VOLUMES):
            return self._nodes.everywhere
        wider = allowed.copy()
        for volume in self._state.of(VOLUME_KIND).values():
            is_open = volume.is_free or volume.claim == f"{self._namespace}/{name}"
            if is_open and volume.storage_class == claim.storage_class and volume.size >= claim.size:
                wider |= self._nodes.matching(volume.affinity) if volume.affinity else True
        if (wider != allowed).any():
            self._skip(f"Its claim {name} is not bound, and depends on which volumes are free.")
        return wider
