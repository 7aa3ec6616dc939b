"""Seeded clusters that are nearly full, with every kind of rule that the scheduler has."""

import random
from dataclasses import dataclass

from tests.support.mutating import mutated
from tests.support.objects import node_object
from tests.support.workloads import (
    claim_object,
    container,
    controller_object,
    daemon_set_object,
    pod_affinity,
    spread,
    toleration,
    volume_object,
)

ZONE, HOST, GPU, DRIVER = (
    "topology.kubernetes.io/zone",
    "kubernetes.io/hostname",
    "example.com/gpu",
    "disks.example.com",
)
PRIORITY_CLASSES = {"crowded-low": -10, "crowded-high": 1000}


@dataclass
class Crowd:
    nodes: list
    objects: list
    """In the order in which to create them."""
    drained: list


def crowd(seed):
    made, dice = _Dice(seed).crowd(), random.Random(f"admission {seed}")
    for content in made.objects:
        if content["kind"] in ("Deployment", "StatefulSet", "Job"):
            template = content["spec"]["template"]
            _cache_image(template, made.nodes, dice)
            if dice.random() < 0.4:
                _leave_to_admission(template)
    return made


def _cache_image(template, nodes, dice):
    """Half of the workloads have an image of their own, of up to 3 GB, on about half of the nodes."""
    if dice.random() < 0.5:
        name = f"example.invalid/{template['metadata']['labels']['app']}:1"
        template["spec"]["containers"][0]["image"] = name
        image = {"names": [name], "sizeBytes": dice.choice([50, 300, 1000, 3000]) * 10**6}
        for node in nodes:
            if dice.random() < 0.5:
                node["status"].setdefault("images", []).append(image)


def _leave_to_admission(template):
    """The template asks next to nothing, and the webhook gives each pod its size, sidecar and rules."""
    spec, main = template["spec"], template["spec"]["containers"][0]
    fields = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "initContainers")
    patch = [
        {"op": "add", "path": f"/spec/{name}", "value": spec.pop(name)} for name in fields if name in spec
    ]
    patch.append({"op": "add", "path": "/spec/containers/0/resources", "value": main.get("resources", {})})
    main["resources"] = {"requests": {"cpu": "10m", "memory": "10Mi"}}
    template["metadata"] = mutated(template["metadata"], patch)


class _Dice(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.number = seed
        self.zones = "abc"[: self.choice([2, 3, 3])]
        self.objects, self.apps = [], []
        # With few rules the packing decides, and with many the rules do.
        self.strictness = self.choice([0.2, 0.5, 1])

    def chance(self, odds):
        return self.random() < odds

    def crowd(self):
        nodes = [self.node(number) for number in range(self.randint(6, 10))]
        names = [node["metadata"]["name"] for node in nodes]
        self.has_gpus = any(GPU in node["status"]["allocatable"] for node in nodes)
        self.objects += [self.volume_limit(name) for name in names]
        agent = [container(cpu="100m", memory="128Mi")]
        self.objects.append(daemon_set_object("agent", containers=agent, tolerations=[toleration()]))
        open_nodes = [node for node in nodes if not node["spec"]["taints"]]
        left = self.uniform(0.5, 0.8) * sum(int(it["status"]["allocatable"]["cpu"]) for it in open_nodes)
        while left > 0:
            left -= self.workload(f"w{len(self.apps)}")
        if self.chance(0.5):
            self.misfit()
        return Crowd(nodes, self.objects, self.sample(names, self.choice([1, 1, 1, 1, 2])))

    def node(self, number):
        name, cores = f"s{self.number}-n{number}", self.choice([4, 4, 4, 8])
        labels = {
            HOST: name,
            ZONE: self.zones[number % len(self.zones)],
            "disk": self.choice(["ssd", "ssd", "hdd"]),
        }
        room = {
            "cpu": str(cores),
            "memory": f"{cores * self.choice([2, 4, 4])}Gi",
            "pods": self.choice(["8", "30", "30"]),
        }
        taints = ["soft:PreferNoSchedule"] * self.chance(0.05)
        if number > 3 and self.chance(0.2):
            taints, room[GPU] = ["gpu=yes:NoSchedule"], "2"
        node = node_object(name, labels, taints)
        node["status"] |= {"capacity": room, "allocatable": room}
        return node

    def volume_limit(self, name):
        driver = {"name": DRIVER, "nodeID": name, "allocatable": {"count": self.choice([1, 2, 8])}}
        return {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "CSINode",
            "metadata": {"name": name},
            "spec": {"drivers": [driver]},
        }

    def workload(self, name):
        """Gives the cpu that it takes."""
        kind = self.choice(["Deployment"] * 7 + ["StatefulSet"] * 2 + ["Job"])
        replicas, milli = self.randint(1, 4), self.choice([250, 500, 500, 750, 1000, 1000, 1500, 2000])
        size = {"cpu": f"{milli}m", "memory": f"{milli * self.choice([1, 2, 2, 4])}Mi"}
        spec = {"containers": [container(**size)]}
        if self.chance(0.1):
            spec["containers"][0]["resources"] = {"limits": size}
        if self.chance(0.15):
            sidecar = container("proxy", cpu="100m") | {"restartPolicy": "Always"}
            spec["initContainers"] = self.sample([sidecar, container("setup", cpu="1")], 2)
        if self.chance(0.08 * self.strictness):
            spec["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": self.choice([80, 443])}]
        if self.chance(0.12):
            spec["priorityClassName"] = self.choice(list(PRIORITY_CLASSES))
        spec |= self.choice_of_nodes(spec) | self.choice_of_neighbours(name)
        content = controller_object(kind, name, replicas, **spec)
        if kind == "StatefulSet" and self.chance(0.6 * self.strictness):
            self.give_volumes(content, name, replicas)
        self.objects.append(content)
        self.apps.append(name)
        return replicas * milli / 1000

    def choice_of_nodes(self, spec):
        if self.has_gpus and self.chance(0.1 * self.strictness):
            spec["containers"][0]["resources"].setdefault("limits", {})[GPU] = "1"
            return {"tolerations": [toleration("gpu")]}
        choices = [
            {"selector": {"disk": "ssd"}},
            {"affinity": [f"{ZONE}!={self.choice(self.zones)}"]},
            {"tolerations": [toleration("gpu")]},
        ]
        return self.choice(choices) if self.chance(0.25 * self.strictness) else {}

    def choice_of_neighbours(self, name):
        other, key = self.choice(self.apps or [name]), self.choice([HOST, ZONE])
        choices = [
            {"topologySpreadConstraints": [spread(name, ZONE)]},
            {"topologySpreadConstraints": [spread(name, key, nodeTaintsPolicy="Honor")]},
            {
                "topologySpreadConstraints": [
                    spread(name, ZONE, 2),
                    spread(name, HOST, matchLabelKeys=["pod-template-hash"]),
                ]
            },
            {"topologySpreadConstraints": [spread(name, key, whenUnsatisfiable="ScheduleAnyway")]},
            {"pod_rules": pod_affinity(apart=[(name, HOST)])},
            {"pod_rules": pod_affinity(apart=[(self.choice([name, other]), key)])},
            {"pod_rules": pod_affinity(together=[(self.choice([name, other]), ZONE)])},
            {"pod_rules": pod_affinity(apart=[(name, key)], weight=50)},
        ]
        return self.choice(choices) if self.chance(0.4 * self.strictness) else {}

    def give_volumes(self, stateful_set, name, replicas):
        claim = claim_object("data", "")
        stateful_set["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim["spec"]}]
        for ordinal in range(replicas):
            claim, zone = f"data-{name}-{ordinal}", self.choice(self.zones)
            volume = volume_object(f"s{self.number}-{claim}", f"{ZONE}={zone}", claim=claim, driver=DRIVER)
            if self.chance(0.3):
                volume["metadata"]["labels"] = {ZONE: zone}
                del volume["spec"]["nodeAffinity"]
            self.objects += [volume, claim_object(claim, volume["metadata"]["name"])]

    def misfit(self):
        """A workload that is Pending from the start."""
        spec = self.choice(
            [
                {"containers": [container(cpu="7500m", memory="40Gi")]},
                {"selector": {"disk": "nvme"}},
                {"claims": ["missing"]},
                {"topologySpreadConstraints": [spread("misfit", "rack")]},
                {"pod_rules": pod_affinity(together=[("absent", ZONE)])},
            ]
        )
        self.objects.append(controller_object("Deployment", "misfit", 1, **spec))
