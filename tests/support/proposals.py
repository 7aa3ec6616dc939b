"""Seeded small clusters, each with running workloads and a proposal that creates, scales and changes."""

from copy import deepcopy
from dataclasses import dataclass
from random import Random

from tests.support.objects import node_object
from tests.support.workloads import container, controller_object, pod_affinity, spread

ZONE, HOST, POOL = "topology.kubernetes.io/zone", "kubernetes.io/hostname", "eks.amazonaws.com/nodegroup"
PRIORITY_CLASS = {
    "apiVersion": "scheduling.k8s.io/v1",
    "kind": "PriorityClass",
    "metadata": {"name": "urgent"},
    "value": 1000,
}
_CPUS = ("200m", "500m", "700m", "1", "1500m")


@dataclass
class Site:
    """Its pods select its own nodes, so that many sites can share a control plane."""

    namespace: str
    nodes: list
    running: list
    proposed: list


def site(seed, namespace):
    dice = Random(seed)
    nodes = [_node(dice, namespace, number) for number in range(dice.randint(3, 5))]
    kinds = dice.choices(("Deployment", "StatefulSet", "DaemonSet"), (5, 2, 1), k=dice.randint(3, 4))
    running = [_workload(dice, kind, namespace, f"old{at}", 4) for at, kind in enumerate(kinds)]
    proposed = [_changed(dice, each) for each in dice.sample(running, dice.randint(1, 2))]
    kinds = dice.choices(
        ("Deployment", "StatefulSet", "DaemonSet", "Job"), (5, 2, 1, 1), k=dice.randint(0, 2)
    )
    proposed += (_workload(dice, kind, namespace, f"new{at}", 9) for at, kind in enumerate(kinds))
    for each in proposed:
        if each["metadata"]["name"].startswith("new") and dice.random() < 0.15:
            each["spec"]["template"]["spec"]["priorityClassName"] = "urgent"
    for rule in _rules(dice, namespace):
        dice.choice((running, running, proposed)).insert(0, rule)
    return Site(namespace, nodes, running, proposed)


def _node(dice, namespace, number):
    name = f"{namespace}-n{number}"
    node = node_object(name, {HOST: name, POOL: namespace, ZONE: f"{namespace}-z{number % 2}"})
    room = {"cpu": dice.choice(("2", "4", "4")), "memory": "8Gi", "pods": "110"}
    node["status"] |= {"allocatable": room, "capacity": room}
    return node


def _workload(dice, kind, namespace, name, most):
    requests = {
        "cpu": dice.choice(_CPUS[:2] if kind == "DaemonSet" else _CPUS),
        "memory": dice.choice(("256Mi", "2Gi")),
    }
    spec = {
        "selector": {POOL: namespace},
        "containers": [container(**({} if dice.random() < 0.15 else requests))],
    }
    rule = dice.random() if kind != "DaemonSet" else 1
    if rule < 0.2:
        spec["pod_rules"] = pod_affinity(apart=[(name, HOST)])
    elif rule < 0.35:
        spec["topologySpreadConstraints"] = [spread(name, ZONE)]
    content = controller_object(kind, f"{namespace}/{name}", dice.randint(1, most), **spec)
    template = content["spec"]["template"]
    template["metadata"] = {"labels": {"app": name, "revision": "1"}}
    if kind == "Deployment":
        steps = dice.choice(
            ({}, {}, {"maxUnavailable": 0, "maxSurge": 1}, {"maxUnavailable": 1, "maxSurge": 0})
        )
        content["spec"]["strategy"] = (
            {"type": "Recreate"} if dice.random() < 0.1 else {"rollingUpdate": steps}
        )
    elif kind == "StatefulSet":
        content["spec"]["podManagementPolicy"] = dice.choice(("Parallel", "OrderedReady"))
    elif kind == "DaemonSet":
        del content["spec"]["replicas"]
        steps = dice.choice(({}, {"maxUnavailable": 2}, {"maxUnavailable": 0, "maxSurge": 1}))
        content["spec"]["updateStrategy"] = {"type": "RollingUpdate", "rollingUpdate": steps}
    return content


def _changed(dice, running):
    content = deepcopy(running)
    spec, how = content["spec"], dice.choice(("environment", "size", "size", "replicas", "both"))
    if "replicas" in spec and how in ("replicas", "both"):
        spec["replicas"] = dice.randint(1, 8)
    if how != "replicas":
        spec["template"]["metadata"]["labels"]["revision"] = "2"
        main = spec["template"]["spec"]["containers"][0]
        main["env"] = [{"name": "MODE", "value": "new"}]
        if how != "environment":
            main["resources"]["requests"] = {"cpu": dice.choice((*_CPUS, "2500m")), "memory": "1Gi"}
    return content


def _rules(dice, namespace):
    head = {"apiVersion": "v1", "metadata": {"name": "team", "namespace": namespace}}
    if has_range := dice.random() < 0.4:
        limits = {
            "type": "Container",
            "defaultRequest": {"cpu": "600m"},
            "default": {"cpu": dice.choice("23")},
        }
        yield head | {"kind": "LimitRange", "spec": {"limits": [limits]}}
    if dice.random() < 0.35:
        hard = (
            {"requests.cpu": str(dice.randint(6, 12))} if has_range else {"pods": str(dice.randint(10, 16))}
        )
        yield head | {"kind": "ResourceQuota", "spec": {"hard": hard}}
