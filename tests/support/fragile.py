"""Seeded small clusters in which much can go wrong. Each has its own namespace, nodes and zones."""

import random
from dataclasses import dataclass, field

from tests.support.objects import node_object
from tests.support.workloads import (
    budget_object,
    claim_object,
    container,
    controller_object,
    pod_affinity,
    pod_object,
    toleration,
    volume_object,
)

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
_DISRUPTED = [{"type": "DisruptionTarget"}]
_JOB_RULES = (
    {},
    {"backoffLimit": 0},
    {"backoffLimit": 1},
    {"backoffLimit": 0, "podFailurePolicy": {"rules": [{"action": "Ignore", "onPodConditions": _DISRUPTED}]}},
    {"podFailurePolicy": {"rules": [{"action": "FailJob", "onPodConditions": _DISRUPTED}]}},
)


@dataclass
class App:
    """A workload, whose pods have the label `app=<name>`."""

    name: str
    kind: str
    replicas: int
    is_ordered: bool = False
    start_seconds: float = 0.5
    ailment: str = ""
    """Of one pod. `starting` ends by itself, `broken` with the pod, and `broken for good` never."""
    ailing: int = 0
    """Which pod, in the order of their names."""


@dataclass
class Fragile:
    seed: int
    fails: bool
    """Whether the nodes that are taken fail, or are drained."""
    nodes: list = field(default_factory=list)
    taken: list = field(default_factory=list)
    apps: list = field(default_factory=list)
    objects: list = field(default_factory=list)
    webhook: str = ""
    """`judges itself`, `exempts itself` or `fails open`, if the app `hook` is one."""

    @property
    def namespace(self):
        return f"t{self.seed}"


def fragile(seed, *, fails):
    rng, made = random.Random(seed), Fragile(seed, fails)
    zones, cpu = rng.choice((1, 2, 3)), rng.choice(("2", "4", "4", "8"))
    for number in range(rng.randint(3, 5)):
        name = f"{made.namespace}-n{number}"
        node = node_object(
            name, {HOST: name, ZONE: f"{made.namespace}-z{number % zones}", "trial": str(seed)}
        )
        node["status"]["allocatable"] = node["status"]["allocatable"] | {"cpu": cpu}
        made.nodes.append(node)
    names = [node["metadata"]["name"] for node in made.nodes]
    made.taken = rng.sample(names, min(rng.choice((1, 2, 3) if fails else (1, 1, 2)), len(names) - 1))
    for number in range(rng.randint(4, 6)):
        kind = rng.choices(("Deployment", "StatefulSet", "Job", "Pod"), (5, 4, 2, 1))[0]
        _add_app(made, rng, kind, f"{kind.lower()}{number}")
    if rng.random() < 0.3:
        made.webhook = rng.choice(("judges itself", "judges itself", "exempts itself", "fails open"))
        _add_app(made, rng, "Deployment", "hook")
    return made


def _add_app(made, rng, kind, name):
    counts = {"Deployment": (1, 1, 2, 2, 3, 4), "StatefulSet": (1, 2, 3, 3, 5), "Job": (1, 2), "Pod": (1,)}
    app = App(name, kind, rng.choice((1, 1, 2) if name == "hook" else counts[kind]))
    app.start_seconds = rng.choice((0.5, 0.5, 0.5, 3))
    full_name, spec = f"{made.namespace}/{name}", _pod_spec(made, rng, name)
    if kind == "Pod":
        content = pod_object(full_name, labels={"app": name}, **spec)
        del content["status"]
    else:
        content = controller_object(kind, full_name, app.replicas, **spec)
    if kind == "Job":
        content["spec"] |= rng.choice(_JOB_RULES)
    if kind == "StatefulSet":
        app.is_ordered = rng.random() < 0.6
        content["spec"]["podManagementPolicy"] = "OrderedReady" if app.is_ordered else "Parallel"
        if len(spec["selector"]) == 1 and "pod_rules" not in spec and rng.random() < 0.4:
            content["spec"]["volumeClaimTemplates"] = [_add_volumes(made, rng, app)]
    if kind in ("Deployment", "StatefulSet") and app.replicas > 1 and rng.random() < 0.25:
        app.ailment = rng.choice(
            ("starting", "broken", "broken for good" if kind == "StatefulSet" else "broken")
        )
        app.ailing = rng.randrange(app.replicas)
    made.apps.append(app)
    made.objects.append(content)
    if rng.random() < (0.45 if kind in ("Deployment", "StatefulSet") else 0.1):
        _add_budgets(made, rng, app)


def _pod_spec(made, rng, name):
    spec = {
        "selector": {"trial": str(made.seed)},
        "containers": [container(cpu=rng.choice(("100m", "250m", "250m", "500m", "1")))],
    }
    tie = rng.choices(("", HOST, ZONE, "apart"), (13, 2, 2, 3))[0]
    if tie == "apart":
        spec["pod_rules"] = pod_affinity(apart=[(name, HOST)])
    elif tie:
        spec["selector"][tie] = rng.choice(made.nodes)["metadata"]["labels"][tie]
    if rng.random() < 0.08:
        spec["tolerations"] = [toleration("node.kubernetes.io/unreachable", effect="NoExecute")]
    return spec


def _add_volumes(made, rng, app):
    """Returns the template of their claims."""
    key = rng.choice((HOST, ZONE))
    for ordinal in range(app.replicas):
        claim, volume = (
            f"{made.namespace}/data-{app.name}-{ordinal}",
            f"{made.namespace}-{app.name}-{ordinal}",
        )
        place = rng.choice(made.nodes)["metadata"]["labels"][key]
        made.objects += volume_object(volume, f"{key}={place}", claim=claim), claim_object(claim, volume)
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return {"metadata": {"name": "data"}, "spec": spec}


def _add_budgets(made, rng, app):
    rule = rng.choice(
        (
            *[{"maxUnavailable": 1}] * 4,
            *[{"minAvailable": 1}] * 2,
            {"minAvailable": "50%"},
            {"minAvailable": max(app.replicas - 1, 1)},
            {"maxUnavailable": 2},
            {"maxUnavailable": 0},
        )
    )
    apps = [app.name, *([rng.choice(made.apps).name] if rng.random() < 0.15 else [])]
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": apps}]}
    policy = {"unhealthyPodEvictionPolicy": "AlwaysAllow"} if rng.random() < 0.3 else {}
    budget = budget_object(f"{made.namespace}/{app.name}", {}) | {
        "spec": {"selector": selector} | rule | policy
    }
    del budget["status"]
    made.objects.append(budget)
