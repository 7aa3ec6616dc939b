"""The numbers in the status of budgets and workloads.

They are moved by each change and never counted afresh, since a dump may hold only some of their pods.
"""

import math
from collections.abc import Iterator

import msgspec

from nodeplan.cluster.backend.mock._eviction import Budget, Pod
from nodeplan.cluster.backend.mock._objects import Key, Object, decoded, merge_patched
from nodeplan.cluster.backend.mock._store import Store
from nodeplan.kube.kinds import dig, dig_list, dig_text
from nodeplan.kube.resources import DISRUPTION_BUDGETS


def controller_of(content: Object) -> Object:
    return next((it for it in dig_list(content, "metadata", "ownerReferences") if dig(it, "controller")), {})


def owners_of(store: Store, pod: Object) -> Iterator[Key]:
    """Its controller and then that one's Deployment, whether the dump holds them or not."""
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
    covered = msgspec.convert(pod, Pod)
    for content in store.snapshot(DISRUPTION_BUDGETS):
        budget = msgspec.json.decode(content, type=Budget)
        if not budget.covers(covered):
            continue
        whole, old = decoded(content), budget.status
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
