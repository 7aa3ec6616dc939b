"""Seeded random clusters and plans. Few keys and values, so that they often meet."""

import random
from dataclasses import dataclass

from tests.support.objects import node_object
from tests.support.workloads import toleration

SHORT_SECONDS = 2
"""Of every timed toleration, other than those of 0 s."""

_LABELS = {"zone": ["a", "b"], "disk": ["ssd", "hdd", ""], "cores": ["4", "16", "008", "many"]}
_TAINT_KEYS = ["team", "gpu"]
_SYSTEM_TAINTS = [
    ("node.kubernetes.io/not-ready", "NoExecute"),
    ("node.kubernetes.io/disk-pressure", "NoSchedule"),
    ("node.kubernetes.io/network-unavailable", "NoSchedule"),
]
_TAINT_VALUES = ["", "x"]
_EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]


@dataclass
class Workload:
    kind: str
    name: str
    spec: dict
    """Arguments of `pod_spec`."""


@dataclass
class Scenario:
    seed: int
    nodes: list
    volumes: dict
    """Affinity terms by the name of the claim."""
    workloads: list
    history: dict
    """Node patches made once the pods run, so that some harm is there before the plan."""
    plan: dict


def scenario(seed):
    return _Dice(seed).scenario()


class _Dice(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.number = seed
        self.names = [f"s{seed}-n{number}" for number in range(self.randint(2, 5))]
        # Timed tolerations and NoExecute taints from the start would never let the pods settle.
        self.timed = self.chance(0.4)

    def chance(self, odds):
        return self.random() < odds

    def scenario(self):
        effects = ["NoSchedule", "PreferNoSchedule"] + ["NoExecute"] * (not self.timed)
        nodes = [
            node_object(name, self.labels(0.8) | {"host": name}, self.taints([], 0.25, effects))
            for name in self.names
        ]
        taints = {node["metadata"]["name"]: node["spec"]["taints"] for node in nodes}
        history = {name: self.patch(taints, name, ["NoSchedule"]) for name in self.names if self.chance(0.35)}
        touched = self.sample(self.names, self.randint(2, len(self.names)))
        plan = {name: self.patch(taints, name, [*_EFFECTS, "NoExecute", "NoExecute"]) for name in touched}
        volumes = {"data": [self.term() or "host" for _ in range(self.randint(1, 2))]}
        kinds = ["DaemonSet"] * 3 + ["Deployment"] * 2 + ["Pod"] * 5
        workloads = [Workload(kind, f"w{number}", self.spec(kind)) for number, kind in enumerate(kinds)]
        return Scenario(self.number, nodes, volumes, workloads, history, plan)

    def labels(self, odds):
        return {key: self.choice(values) for key, values in _LABELS.items() if self.chance(odds)}

    def taints(self, present, odds, effects):
        by_identity = {(taint["key"], taint["effect"]): taint for taint in present if self.chance(0.6)}
        while self.chance(odds):
            key, effect = self.choice(_TAINT_KEYS), self.choice(effects)
            if self.chance(0.2):
                # Admission tolerates not-ready for a time, so that taint comes only with a timed plan.
                allowed = self.timed and "NoExecute" in effects
                key, effect = self.choice(_SYSTEM_TAINTS if allowed else _SYSTEM_TAINTS[1:])
            by_identity[key, effect] = {"key": key, "effect": effect, "value": self.choice(_TAINT_VALUES)}
        return list(by_identity.values())

    def patch(self, taints, name, effects):
        labels = {key: None for key in _LABELS if self.chance(0.2)} | self.labels(0.25)
        taints[name] = self.taints(taints[name], 0.55, effects)
        spec = {"taints": taints[name]} | ({"unschedulable": self.chance(0.7)} if self.chance(0.2) else {})
        return {"metadata": {"labels": labels}, "spec": spec}

    def requirement(self):
        key = self.choice(list(_LABELS))
        values = ",".join(self.sample(_LABELS[key], self.randint(1, 2)))
        return self.choice(
            [
                f"{key} in ({values})",
                f"{key} notin ({values})",
                key,
                f"!{key}",
                f"cores{self.choice('<>')}{self.choice([4, 8])}",
                f"metadata.name{self.choice(['=', '!='])}{self.choice(self.names)}",
            ]
        )

    def term(self):
        return ",".join(self.requirement() for _ in range(self.choice([0, 1, 1, 1, 1, 1, 2, 2])))

    def toleration(self, kind):
        key = self.choice([*_TAINT_KEYS, *_TAINT_KEYS, "", "node.kubernetes.io/unschedulable"])
        value = self.choice([None, None, *_TAINT_VALUES]) if key else None
        if self.timed and self.chance(0.5):
            # With 0 s, a Deployment would replace its pods as fast as the machine can.
            seconds = 0 if kind != "Deployment" and self.chance(0.2) else SHORT_SECONDS
            return toleration(key, value, "NoExecute", seconds)
        return toleration(key, value, self.choice(["", "", *_EFFECTS]))

    def spec(self, kind):
        spec = {
            "selector": self.labels(0.1),
            "affinity": [self.term() for _ in range(self.choice([0, 0, 1, 1, 2]))],
            "tolerations": [self.toleration(kind) for _ in range(self.randint(0, 3))],
        }
        if kind == "DaemonSet":
            return spec | {"hostNetwork": self.chance(0.4)}
        return spec | {"claims": ["data"] * self.chance(0.25)}
