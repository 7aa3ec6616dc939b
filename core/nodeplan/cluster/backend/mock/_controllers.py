"""Playing the controllers, the scheduler and the kubelets, as far as a drain or a roll can tell."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from nodeplan.cluster.backend.mock._eviction import Pod, budgets_of
from nodeplan.cluster.backend.mock._objects import Key, Object, decoded, encoded, merge_patched, now
from nodeplan.cluster.backend.mock._scheduler import choose_node
from nodeplan.cluster.backend.mock._store import Store
from nodeplan.cluster.backend.mock._usage import forget_usage
from nodeplan.kube.kinds import dig, dig_list, dig_text
from nodeplan.kube.resources import PODS, REPLICA_SETS

# The numbers in the status of budgets and workloads. They are moved by each change and never counted afresh,
# since a dump may hold only some of their pods.


def controller_of(content: Object) -> Object:
    return next(
        (owner for owner in dig_list(content, "metadata", "ownerReferences") if dig(owner, "controller")), {}
    )


def owners_of(store: Store, pod: Object) -> Iterator[Key]:
    """A pod's controller and then that one's Deployment, whether the dump holds them or not."""
    namespace, owner = pod["metadata"]["namespace"], controller_of(pod)
    yield (key := Key("apps", dig_text(owner, "kind"), namespace, dig_text(owner, "name")))
    if key.kind == "ReplicaSet":
        above = controller_of(decoded(store.find(key) or b"{}"))
        suffix = "-" + dig_text(pod, "metadata", "labels", "pod-template-hash")
        if above or key.name.endswith(suffix):
            yield Key(
                "apps", "Deployment", namespace, dig_text(above, "name") or key.name.removesuffix(suffix)
            )


def replicas_of(workload: Object) -> int:
    wanted = dig(workload, "spec", "replicas")
    return wanted if isinstance(wanted, int) else 1


def count_in_workloads(store: Store, pod: Object, *, pods: int = 0, ready: int = 0) -> None:
    for key in owners_of(store, pod):
        if content := store.find(key):
            workload = decoded(content)
            changes = {"replicas": pods, "readyReplicas": ready, "availableReplicas": ready}
            changes |= {} if key.kind == "ReplicaSet" else {"updatedReplicas": pods}
            status = workload.get("status") or dict.fromkeys(changes, replicas_of(workload))
            counts = {name: max((dig(status, name) or 0) + change, 0) for name, change in changes.items()}
            observed = {"observedGeneration": dig(workload, "metadata", "generation")}
            store.save(key, merge_patched(workload, {"status": counts | observed}))


def count_in_budgets(store: Store, pod: Object, *, expected: int = 0, healthy: int = 0) -> None:
    for budget in budgets_of(store, msgspec.convert(pod, Pod)):
        whole, old = decoded(store.get(budget.key)), budget.status
        total = (dig(whole, "status", "expectedPods") or 0) + expected
        desired = _desired(whole, total, old.desired_healthy) if expected else old.desired_healthy
        current = max(old.current_healthy + healthy, 0)
        spare = old.disruptions_allowed or min(old.current_healthy - old.desired_healthy, 0)
        status = {
            "expectedPods": max(total, 0),
            "desiredHealthy": desired,
            "currentHealthy": current,
            "disruptionsAllowed": max(spare + healthy + old.desired_healthy - desired, 0),
        }
        store.save(budget.key, merge_patched(whole, {"status": status}))


def _desired(budget: Object, expected: int, otherwise: int) -> int:
    def pods(field: str) -> int | None:
        text = str(dig(budget, "spec", field))
        if not text.removesuffix("%").isdecimal():
            return None
        return math.ceil(int(text[:-1]) * expected / 100) if text.endswith("%") else int(text)

    if (unavailable := pods("maxUnavailable")) is not None:
        return max(expected - unavailable, 0)
    return otherwise if (available := pods("minAvailable")) is None else available


_REPLACING = ("ReplicaSet", "StatefulSet", "ReplicationController", "Job")
_KEPT_METADATA = ("namespace", "labels", "annotations", "ownerReferences")
_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"


class Controllers:
    """The controllers, scheduler and kubelets. They place only the pods that they made."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._pending: list[Key] = []

    @contextmanager
    def after_eviction(self, key: Key) -> Iterator[None]:
        pod = decoded(self._store.get(key))
        yield
        is_gone = self._store.find(key) is None
        if is_gone:
            forget_usage(self._store, pod)
        if is_gone and _is_active(pod) and controller_of(pod).get("kind") in _REPLACING:
            count_in_workloads(self._store, pod, pods=-1, ready=-_is_ready(pod))
            self._create(pod)
        self.schedule()

    @contextmanager
    def after_patch(self, key: Key) -> Iterator[None]:
        is_deployment = key[:2] == ("apps", "Deployment")
        before = decoded(self._store.get(key)) if is_deployment else {}
        yield
        if is_deployment and (after := decoded(self._store.get(key))) != before:
            self._scale(key, after, replicas_of(after) - replicas_of(before))
        self.schedule()

    def schedule(self) -> None:
        for key in list(self._pending):
            pod = decoded(self._store.find(key) or b"{}")
            if not pod or dig(pod, "spec", "nodeName"):
                self._pending.remove(key)
            elif node := choose_node(self._store, pod):
                self._pending.remove(key)
                self._update(
                    key, {"spec": {"nodeName": node}, "status": _status("Pending", PodScheduled=True)}
                )
                self.start(key, pod["metadata"]["uid"])
            elif not dig(pod, "status", "conditions"):
                refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
                self._update(key, {"status": {"conditions": [refusal]}})

    def start(self, key: Key, uid: str) -> None:
        pod = decoded(self._store.find(key) or b"{}")
        if dig(pod, "metadata", "uid") == uid:
            running = {"ready": True, "restartCount": 0, "state": {"running": {"startedAt": now()}}}
            containers = [
                {"name": dig(container, "name")} | running
                for container in dig_list(pod, "spec", "containers")
            ]
            status = _status("Running", PodScheduled=True, Ready=True) | {"containerStatuses": containers}
            self._update(key, {"status": status})
            count_in_workloads(self._store, pod, ready=1)
            count_in_budgets(self._store, pod, healthy=1)

    def _scale(self, key: Key, deployment: Object, change: int) -> None:
        observed = {"observedGeneration": dig(deployment, "metadata", "generation")}
        if not deployment.get("status"):
            counts = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
            observed |= dict.fromkeys(counts, replicas_of(deployment) - change)
        self._update(key, {"status": observed})
        if not change:
            return
        pods = [decoded(content) for content in self._store.snapshot(PODS) if key.name.encode() in content]
        pods = [pod for pod in pods if _is_active(pod) and key in owners_of(self._store, pod)]
        model = pods[0] if pods else self._from_template(key, deployment)
        for _ in range(change):
            count_in_budgets(self._store, model, expected=1)
            self._create(model)
        newest_first = sorted(
            pods, key=lambda pod: dig_text(pod, "metadata", "creationTimestamp"), reverse=True
        )
        for pod in sorted(newest_first, key=_worth)[: max(-change, 0)]:
            self._store.remove(Key.at(PODS, pod["metadata"]["name"], key.namespace))
            count_in_workloads(self._store, pod, pods=-1, ready=-_is_ready(pod))
            count_in_budgets(self._store, pod, expected=-1, healthy=-_is_ready(pod))
        replica_set = next(owners_of(self._store, model))
        if content := self._store.find(replica_set):
            self._update(replica_set, {"spec": {"replicas": max(replicas_of(decoded(content)) + change, 0)}})

    def _from_template(self, key: Key, deployment: Object) -> Object:
        digest = _digest(encoded(dig(deployment, "spec", "template")))
        owned = (
            replica_set["metadata"]
            for replica_set in map(decoded, self._store.snapshot(REPLICA_SETS))
            if controller_of(replica_set).get("uid") == deployment["metadata"]["uid"]
        )
        found = next(owned, {"name": f"{key.name}-{digest}", "uid": digest})
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": found["name"], "uid": found["uid"]}
        metadata = {
            "name": key.name,
            "namespace": key.namespace,
            "labels": {"pod-template-hash": found["name"].rpartition("-")[2]},
            "ownerReferences": [owner | {"controller": True}],
        }
        filled = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {}}
        pod: Object = merge_patched(dig(deployment, "spec", "template"), filled)
        return pod

    def _create(self, like: Object) -> None:
        owner, old = controller_of(like), like["metadata"]
        name = old["name"]
        if owner["kind"] != "StatefulSet":
            name = f"{dig_text(owner, 'name')}-{_digest(b'%d' % self._store.version)}"
        metadata = {field: old[field] for field in _KEPT_METADATA if field in old} | {"name": name}
        spec = merge_patched(like.get("spec"), {"nodeName": None})
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        key = Key.at(PODS, name, old["namespace"])
        self._store.save(key, pod | {"status": {"phase": "Pending"}})
        count_in_workloads(self._store, pod, pods=1)
        self._pending.append(key)

    def _update(self, key: Key, patch: Object) -> None:
        self._store.save(key, merge_patched(decoded(self._store.get(key)), patch))


def _status(phase: str, **conditions: bool) -> Object:
    listed = [{"type": kind, "status": str(holds)} for kind, holds in conditions.items()]
    return {"phase": phase, "conditions": [condition | {"lastTransitionTime": now()} for condition in listed]}


def _is_active(pod: Object) -> bool:
    is_over = dig(pod, "status", "phase") in ("Succeeded", "Failed")
    return not (is_over or dig(pod, "metadata", "deletionTimestamp"))


def _is_ready(pod: Object) -> bool:
    return any(
        (dig(condition, "type"), dig(condition, "status")) == ("Ready", "True")
        for condition in dig_list(pod, "status", "conditions")
    )


def _worth(pod: Object) -> tuple[bool, bool, int]:
    """A ReplicaSet that shrinks gives up the least first."""
    cost = dig_text(pod, "metadata", "annotations", _DELETION_COST)
    return (
        bool(dig(pod, "spec", "nodeName")),
        _is_ready(pod),
        int(cost) if cost.removeprefix("-").isdecimal() else 0,
    )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]
