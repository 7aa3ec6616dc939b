"""Choosing a node for a pod that the mock made.

It knows selectors, node affinity, taints, cordons, volumes' nodes and requests, but no rule between pods.
"""

from collections import Counter, defaultdict
from contextlib import suppress

import msgspec

from nodeplan.cluster.backend.mock._objects import Key, Object, decoded
from nodeplan.cluster.backend.mock._store import Store
from nodeplan.kube.constraints import Affinity
from nodeplan.kube.kinds import dig, dig_list, dig_text
from nodeplan.kube.node import Node
from nodeplan.kube.pod_spec import PodSpec
from nodeplan.kube.requests import pod_requests
from nodeplan.kube.resources import NODES, PODS, VOLUMES


def choose_node(store: Store, pod: Object) -> str:
    """The suitable node with the fewest of the pod's siblings, then the emptiest. Empty if none suits."""
    try:
        rules = msgspec.convert(pod["spec"], PodSpec).as_template(daemon=False)
        volumes = _volume_affinities(store, pod)
        wanted = _requests(pod)
    except ValueError:
        return ""
    used: defaultdict[str, Counter[str]] = defaultdict(Counter)
    siblings: Counter[str] = Counter()
    for other in map(decoded, store.snapshot(PODS)):
        if dig(other, "status", "phase") not in ("Succeeded", "Failed"):
            name = dig_text(other, "spec", "nodeName")
            siblings[name] += dig(other, "metadata", "ownerReferences") == pod["metadata"]["ownerReferences"]
            with suppress(ValueError):
                used[name] += _requests(other)
    suited = [
        node.name
        for node in (msgspec.json.decode(content, type=Node) for content in store.snapshot(NODES))
        if _is_up(node) and not rules.refusal(node) and all(volume.matches(node) for volume in volumes)
        if _has_room(node, used[node.name], wanted)
    ]
    return min(suited, key=lambda name: (siblings[name], used[name]["cpu"], used[name]["pods"]), default="")


def _is_up(node: Node) -> bool:
    """A node that was written by hand often has no conditions."""
    return all(
        condition.status == "True" for condition in node.status.conditions if condition.type == "Ready"
    )


def _has_room(node: Node, used: Counter[str], wanted: Counter[str]) -> bool:
    try:
        room = node.allocatable()
    except ValueError:
        return False
    # It may also leave out a resource that every real node has.
    limited = (name for name in wanted if name in room or name not in ("pods", "cpu", "memory"))
    return not room or all(used[name] + wanted[name] <= room.get(name, 0) for name in limited)


def _requests(pod: Object) -> Counter[str]:
    return Counter(dict(pod_requests(msgspec.convert(pod.get("spec"), PodSpec)), pods=1))


def _volume_affinities(store: Store, pod: Object) -> list[Affinity]:
    namespace = pod["metadata"]["namespace"]
    claims = {
        dig_text(volume, "persistentVolumeClaim", "claimName") for volume in dig_list(pod, "spec", "volumes")
    }
    claims.discard("")
    stored = (store.find(Key("", "PersistentVolumeClaim", namespace, claim)) for claim in claims)
    bound = {dig_text(decoded(claim), "spec", "volumeName") for claim in stored if claim}

    def is_used(volume: Object) -> bool:
        claim = dig(volume, "spec", "claimRef")
        is_claimed = dig(claim, "namespace") == namespace and dig_text(claim, "name") in claims
        return is_claimed or volume["metadata"]["name"] in bound

    return [
        msgspec.convert(required, Affinity)
        for volume in map(decoded, store.snapshot(VOLUMES) if claims else ())
        if is_used(volume) and (required := dig(volume, "spec", "nodeAffinity", "required"))
    ]
