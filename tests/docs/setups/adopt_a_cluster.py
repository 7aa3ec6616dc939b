from tests.support.objects import node_object

TIERS = {"web-1": "web", "web-2": "web", "db-1": "db", "db-2": "db"}


def set_up(cluster, folder):
    for name, tier in TIERS.items():
        taints = ["cni.istio.io/not-ready:NoSchedule"] if name == "web-2" else []
        node = node_object(name, {"kubernetes.io/hostname": name}, taints)
        cluster.request("POST", "/api/v1/nodes?fieldManager=kubelet", node)
        patch = {"metadata": {"labels": {"example.com/tier": tier}}}
        path = f"/api/v1/nodes/{name}?fieldManager=kubectl-label"
        cluster.request("PATCH", path, patch, "application/merge-patch+json")


def check(cluster, folder):
    nodes = {name: node["metadata"] for name, node in cluster.nodes().items()}
    assert {name: node["labels"]["example.com/tier"] for name, node in nodes.items()} == TIERS
    assert all("example.com/nodeplan-owned" in node["annotations"] for node in nodes.values())
