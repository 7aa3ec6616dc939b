"""`make samples`: the seeded cluster of the default demo. sample-clusters/README.md tells its stories."""

import json
import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml

FILE = Path(__file__).parents[2] / "sample-clusters" / "production" / "state.yaml"
NOW = datetime(2026, 12, 30, 9, tzinfo=UTC)
ZONE, HOST, GROUP = "topology.kubernetes.io/zone", "kubernetes.io/hostname", "eks.amazonaws.com/nodegroup"
GPU = "nvidia.com/gpu"
POOLS = {
    # Instance type, cpus, GiB, a zone for each node, tier, team and taint.
    "system": ("m6i.large", 2, 8, "abc", "system", "platform", "CriticalAddonsOnly=true"),
    "general": ("m6i.2xlarge", 8, 32, "aaaabbbbcccc", "app", "shop", ""),
    "data": ("r6i.xlarge", 4, 32, "aabc", "data", "data", "dedicated=data"),
    "batch": ("c6i.xlarge", 4, 8, "abc", "batch", "media", "dedicated=batch"),
    "gpu": ("g5.xlarge", 4, 16, "ac", "gpu", "ml", f"{GPU}=present"),
}
TEAMS = {"kube-system": "platform", "policy": "platform", "ingress": "platform", "monitoring": "platform"}
TEAMS |= {
    "shop": "shop",
    "search": "shop",
    "payments": "payments",
    "data": "data",
    "media": "media",
    "ml": "ml",
}


@dataclass
class App:
    full_name: str
    replicas: int
    cpu: int
    """Millicores."""
    memory: int
    """Mebibytes."""
    pool: str = "general"
    kind: str = "Deployment"
    budget: int | None = 1
    """Its maxUnavailable."""
    zones: str = ""
    """That of each replica, and of a StatefulSet's volume."""
    uses: int = 0
    """Millicores, for one that is far from its request."""
    labels: dict = field(default_factory=dict)
    annotations: dict = field(default_factory=dict)


APPS = [
    App("kube-system/aws-node", 0, 50, 64, "", "DaemonSet", None),
    App("kube-system/kube-proxy", 0, 100, 64, "", "DaemonSet", None),
    App("monitoring/fluent-bit", 0, 100, 128, "", "DaemonSet", None),
    App("kube-system/coredns", 3, 250, 256, "system", labels={"k8s-app": "kube-dns"}),
    App("kube-system/metrics-server", 2, 200, 512, "system"),
    App("kube-system/ebs-csi-controller", 2, 150, 512, "system"),
    App("monitoring/alertmanager", 3, 200, 1024, "system"),
    App("policy/gatekeeper", 1, 300, 1024, "system", budget=None),
    App("data/kafka", 3, 1500, 12288, "data", "StatefulSet", zones="abc"),
    App("data/zookeeper", 3, 500, 2048, "data", "StatefulSet", zones="aab"),
    App("data/redis", 3, 1000, 8192, "data", "StatefulSet", zones="abc"),
    App("ml/recommender", 3, 2000, 10240, "gpu"),
    App("media/transcoder", 3, 1000, 2048, "batch"),
    App("media/mailer", 3, 500, 512, "batch"),
    App("media/thumbnailer", 1, 100, 256, "batch", budget=None, zones="b", uses=2930),
    App("search/indexer", 3, 2000, 8192),
    App("payments/api", 6, 1000, 2048),
    App("shop/checkout", 6, 1000, 3072),
    App("shop/frontend", 12, 750, 1536),
    App("shop/catalog", 9, 750, 3072),
    App("search/query", 6, 750, 4096),
    App("shop/cart", 6, 500, 1024),
    App("ingress/nginx", 3, 500, 512),
    App("payments/ledger", 2, 1000, 4096, budget=0),
    App("payments/fraud", 3, 500, 2048),
    App("shop/sessions", 3, 250, 1024),
    App("monitoring/grafana", 2, 250, 512),
    App(
        "ml/notebook",
        1,
        1000,
        4096,
        budget=None,
        annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},
    ),
]


def ago(**span):
    return f"{NOW - timedelta(**span):%FT%TZ}"


def of_kind(api_version, kind, full_name, metadata=None, **rest):
    namespace, _, name = full_name.rpartition("/")
    place = {"namespace": namespace} if namespace else {}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, **place, **(metadata or {})},
        **rest,
    }


class Production:
    def __init__(self, seed):
        self._dice, self.nodes, self.others = random.Random(seed), [], []
        self._free, self._used = {}, {}
        for pool, (*_, zones, _, _, _) in POOLS.items():
            for zone in zones:
                self._add_node(pool, zone)
        self.others += [
            of_kind("v1", "Namespace", name, {"labels": {"team": team}}) for name, team in TEAMS.items()
        ]
        for app in APPS:
            self._add_app(app)
        self._add_webhook()
        general = self._of_pool("general")
        self._sicken(general[6])
        self._drift(general[1], general[-1])
        for name, used in self._used.items():
            usage = {"cpu": f"{used['cpu']}m", "memory": f"{used['memory']}Mi"}
            self.others.append(of_kind("metrics.k8s.io/v1beta1", "NodeMetrics", name, usage=usage))

    def _of_pool(self, pool):
        return [node for node in self.nodes if pool in ("", node["metadata"]["labels"][GROUP])]

    def _add_node(self, pool, zone):
        instance_type, cpus, gibibytes, _, tier, team, taint = POOLS[pool]
        dice = self._dice
        address = f"10.42.{32 * 'abc'.index(zone) + dice.randrange(32)}.{dice.randrange(4, 250)}"
        name, days = f"ip-{address.replace('.', '-')}.eu-west-1.compute.internal", dice.randrange(3, 70)
        ours = {"shop.example/team": team, "shop.example/tier": tier}
        labels = {
            HOST: name,
            ZONE: f"eu-west-1{zone}",
            GROUP: pool,
            "node.kubernetes.io/instance-type": instance_type,
        }
        labels |= {
            "eks.amazonaws.com/capacityType": "SPOT" if pool == "batch" else "ON_DEMAND",
            "kubernetes.io/os": "linux",
        }
        key, _, value = taint.partition("=")
        record = {"version": 1, "labels": list(ours), **({"taints": [f"{key}:NoSchedule"]} if taint else {})}
        free = Counter(cpu=cpus * 1000 - 80, memory=gibibytes * 1024 - 900, gpu=pool == "gpu")
        rest = {"pods": "58", **({GPU: "1"} if pool == "gpu" else {})}
        metadata = {
            "creationTimestamp": ago(days=days, hours=dice.randrange(24)),
            "labels": labels | ours,
            "annotations": {"shop.example/nodeplan-owned": json.dumps(record, separators=(",", ":"))},
        }
        status = {
            "capacity": {"cpu": str(cpus), "memory": f"{gibibytes}Gi", **rest},
            "allocatable": {"cpu": f"{free['cpu']}m", "memory": f"{free['memory']}Mi", **rest},
            "conditions": [
                {
                    "type": "Ready",
                    "status": "True",
                    "reason": "KubeletReady",
                    "lastTransitionTime": ago(days=days),
                }
            ],
            "addresses": [{"type": "InternalIP", "address": address}],
            "nodeInfo": {
                "kubeletVersion": "v1.33.5" if days > 45 else "v1.34.3",
                "architecture": "amd64",
                "operatingSystem": "linux",
                "osImage": "Amazon Linux 2023",
                "kernelVersion": "6.12.40",
                "containerRuntimeVersion": "containerd://2.1.4",
            },
        }
        spec = {"taints": [{"key": key, "value": value, "effect": "NoSchedule"}]} if taint else {}
        self.nodes.append(of_kind("v1", "Node", name, metadata, spec=spec, status=status))
        self._free[name], self._used[name] = free, Counter(cpu=60, memory=500)

    def _add_app(self, app):
        namespace, name = app.full_name.split("/")
        gpu = {GPU: "1"} if app.pool == "gpu" else {}
        resources = {"requests": {"cpu": f"{app.cpu}m", "memory": f"{app.memory}Mi", **gpu}}
        resources["limits"] = {"memory": f"{app.memory}Mi", **gpu}
        spec = {
            "containers": [{"name": name, "image": f"registry.shop.example/{name}:1", "resources": resources}]
        }
        if not app.pool:
            spec["tolerations"] = [{"operator": "Exists"}]
        elif taint := POOLS[app.pool][-1]:
            spec |= {
                "nodeSelector": {GROUP: app.pool},
                "tolerations": [{"key": taint.split("=")[0], "operator": "Exists"}],
            }
        labels, selector = {"app": name, **app.labels}, {"matchLabels": {"app": name}}
        wanted = {"selector": selector, "template": {"metadata": {"labels": labels}, "spec": spec}}
        wanted |= {"replicas": app.replicas} if app.pool else {}
        nodes = self._place(app)
        ready = sum(map(bool, nodes))
        counts = (
            {"replicas": len(nodes), "readyReplicas": ready, "availableReplicas": ready} if app.pool else {}
        )
        counts |= {"updatedReplicas": len(nodes)} if app.pool else {}
        if app.kind == "StatefulSet":
            claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "100Gi"}}}
            wanted |= {
                "podManagementPolicy": "Parallel",
                "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
            }
        self.others.append(
            of_kind(
                "apps/v1", app.kind, app.full_name, {"uid": f"{namespace}-{name}"}, spec=wanted, status=counts
            )
        )
        owner = {
            "apiVersion": "apps/v1",
            "kind": app.kind,
            "name": name,
            "uid": f"{namespace}-{name}",
            "controller": True,
        }
        if app.kind == "Deployment":
            labels = labels | {"pod-template-hash": self._letters(9)}
            replica_set = f"{name}-{labels['pod-template-hash']}"
            metadata = {"uid": replica_set, "ownerReferences": [owner]}
            self.others.append(
                of_kind(
                    "apps/v1",
                    "ReplicaSet",
                    f"{namespace}/{replica_set}",
                    metadata,
                    spec=wanted,
                    status=counts,
                )
            )
            owner = owner | {"kind": "ReplicaSet", "name": replica_set, "uid": replica_set}
        shared = {
            "labels": labels,
            "ownerReferences": [owner],
            **({"annotations": app.annotations} if app.annotations else {}),
        }
        for ordinal, node in enumerate(nodes):
            pod = f"{namespace}/{owner['name']}-{ordinal if app.kind == 'StatefulSet' else self._letters(5)}"
            volumes = {"volumes": [self._add_volume(app, ordinal)]} if app.kind == "StatefulSet" else {}
            self._add_pod(app, pod, shared, spec | volumes, node)
        if app.budget is not None:
            desired = app.replicas - app.budget
            status = {
                "expectedPods": app.replicas,
                "currentHealthy": ready,
                "desiredHealthy": desired,
                "disruptionsAllowed": ready - desired,
            }
            rule = {"selector": selector, "maxUnavailable": app.budget}
            self.others.append(
                of_kind("policy/v1", "PodDisruptionBudget", app.full_name, spec=rule, status=status)
            )

    def _place(self, app):
        """A node for each replica: away from its siblings, and otherwise by chance. None if all are full."""
        zones = {
            node["metadata"]["name"]: node["metadata"]["labels"][ZONE][-1] for node in self._of_pool(app.pool)
        }
        asked, chosen = Counter(cpu=app.cpu, memory=app.memory, gpu=app.pool == "gpu"), []
        for ordinal in range(app.replicas or len(zones)):
            names = [
                name
                for name in zones
                if asked <= self._free[name] and app.zones[ordinal : ordinal + 1] in ("", zones[name])
            ]
            self._dice.shuffle(names)
            name = min(
                names,
                key=lambda name: (
                    chosen.count(name),
                    [zones.get(each) for each in chosen].count(zones[name]),
                    -self._free[name]["cpu"] // 2500,
                ),
                default=None,
            )
            chosen.append(name)
            if name:
                self._free[name].subtract(asked)
        return chosen

    def _add_pod(self, app, full_name, shared, spec, node):
        metadata = {"creationTimestamp": ago(hours=self._dice.randrange(2, 60)), **shared}
        if node is None:
            self.others.append(of_kind("v1", "Pod", full_name, metadata, spec=spec, status=_PENDING))
            return
        cpu = app.uses or round(app.cpu * self._dice.uniform(0.35, 0.9))
        memory = round(app.memory * self._dice.uniform(0.55, 0.9))
        self._used[node].update(cpu=cpu, memory=memory)
        containers = [
            {"name": spec["containers"][0]["name"], "usage": {"cpu": f"{cpu}m", "memory": f"{memory}Mi"}}
        ]
        self.others.append(
            of_kind("v1", "Pod", full_name, metadata, spec=spec | {"nodeName": node}, status=_RUNNING)
        )
        self.others.append(of_kind("metrics.k8s.io/v1beta1", "PodMetrics", full_name, containers=containers))

    def _add_volume(self, app, ordinal):
        namespace, name = app.full_name.split("/")
        claim, volume = f"data-{name}-{ordinal}", f"pvc-{self._letters(8)}"
        in_zone = {"key": ZONE, "operator": "In", "values": [f"eu-west-1{app.zones[ordinal]}"]}
        spec = {"accessModes": ["ReadWriteOnce"], "claimRef": {"namespace": namespace, "name": claim}}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [in_zone]}]}}
        bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
        self.others += [
            of_kind("v1", "PersistentVolume", volume, spec=spec, status={"phase": "Bound"}),
            of_kind(
                "v1",
                "PersistentVolumeClaim",
                f"{namespace}/{claim}",
                bound,
                spec={"volumeName": volume},
                status={"phase": "Bound"},
            ),
        ]
        return {"name": "data", "persistentVolumeClaim": {"claimName": claim}}

    def _add_webhook(self):
        hook = {
            "name": "policy.shop.example",
            "failurePolicy": "Fail",
            "clientConfig": {"service": {"namespace": "policy", "name": "gatekeeper"}},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "policy"}},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
            ],
        }
        self.others += [
            of_kind("v1", "Service", "policy/gatekeeper", spec={"selector": {"app": "gatekeeper"}}),
            of_kind(
                "admissionregistration.k8s.io/v1",
                "ValidatingWebhookConfiguration",
                "gatekeeper",
                webhooks=[hook],
            ),
        ]

    def _sicken(self, node):
        name = node["metadata"]["name"]
        pressure = {"type": "DiskPressure", "status": "True", "reason": "KubeletHasDiskPressure"}
        node["status"]["conditions"].append(
            pressure | {"message": "kubelet has disk pressure", "lastTransitionTime": ago(hours=2)}
        )
        node["spec"]["taints"] = [{"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"}]
        event = {
            "involvedObject": {"kind": "Node", "name": name},
            "type": "Warning",
            "reason": "ImageGCFailed",
            "count": 23,
        }
        event |= {
            "message": "wanted to free 9 GiB, but no image is unused",
            "lastTimestamp": ago(minutes=4),
            "source": {"component": "kubelet"},
        }
        self.others.append(of_kind("v1", "Event", f"default/{name}.image-gc", **event))

    def _drift(self, edited, new):
        edited["metadata"]["labels"]["shop.example/team"] = "search"
        fields = {"f:metadata": {"f:labels": {"f:shop.example/team": {}}}}
        writer = {"manager": "kubectl-label", "operation": "Update", "apiVersion": "v1", "time": ago(days=1)}
        edited["metadata"]["managedFields"] = [writer | {"fieldsType": "FieldsV1", "fieldsV1": fields}]
        metadata = new["metadata"]
        del (
            metadata["annotations"],
            metadata["labels"]["shop.example/team"],
            metadata["labels"]["shop.example/tier"],
        )

    def _letters(self, count):
        return "".join(self._dice.choices("bcdfghjklmnpqrstvwxz2456789", k=count))


_RUNNING = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
_PENDING = {
    "phase": "Pending",
    "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}],
}


def state_text(seed=7):
    made = Production(seed)
    head = "# Made by `make samples`. Change tests/support/production.py, not this file.\n"
    head += "apiVersion: v1\nkind: List\nsnapshot: {version: 1, kinds: all}\nitems:\n"
    objects = json.loads(json.dumps([*made.nodes, *made.others]))
    lines = (yaml.safe_dump(each, default_flow_style=True, sort_keys=False, width=10**6) for each in objects)
    return head + "".join(f"  - {line}" for line in lines)


if __name__ == "__main__":
    FILE.write_text(state_text())
