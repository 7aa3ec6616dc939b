"""A fleet to roll under the real scheduler and controllers, and a command that checks where it runs."""

import json
import shlex
from pathlib import Path

from tests.support.control_plane import ignoring
from tests.support.objects import node_object
from tests.support.workloads import budget_object, create, deployment_object

LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/nodeplan-roll"
RECORD = "/api/v1/namespaces/kube-system/configmaps/nodeplan-roll"
ZONE = "topology.kubernetes.io/zone"


def add_fleet(cluster, nodes=12, zones=3):
    """Returns the fewest ready pods that each Deployment must keep."""
    labels = [
        {"pool": "web", ZONE: f"zone-{it % zones}", "kubernetes.io/hostname": f"n{it:02}"}
        for it in range(nodes)
    ]
    cluster.add_nodes(*(node_object(it["kubernetes.io/hostname"], it) for it in labels))
    sizes = {"web": (nodes, nodes // 2), "api": (nodes // 2, max(nodes // 6, 1))}
    for name, (replicas, spare) in sizes.items():
        budget = budget_object(name, {"app": name}, desired=replicas - spare)
        del budget["status"]
        create(cluster, deployment_object(name, replicas), budget)
    create(cluster, deployment_object("single"))
    cluster.kubelets.settle()
    return {name: replicas - spare for name, (replicas, spare) in sizes.items()} | {"single": 1}


def clear_roll(cluster):
    for path in (LEASE, RECORD):
        with ignoring(404):
            cluster.request("DELETE", path)


def expire_lease(cluster):
    """What 30 s would do after its holder was killed."""
    with ignoring(404):
        patch = {"spec": {"leaseDurationSeconds": 1, "renewTime": "2020-01-01T00:00:00.000000Z"}}
        cluster.request("PATCH", LEASE, patch, "application/merge-patch+json")


def traces(cluster):
    """The objects that still speak of nodeplan. Who wrote a node's field is the server's own record."""
    paths = ["/apis/apps/v1/deployments", "/apis/apps/v1/replicasets", "/api/v1/pods", "/api/v1/nodes"]
    paths += [LEASE.rpartition("/")[0], RECORD.rpartition("/")[0]]
    return [
        it["metadata"]["name"]
        for path in paths
        for it in cluster.request("GET", path)["items"]
        if "nodeplan" in json.dumps(it) or it.get("spec", {}).get("unschedulable")
    ]


class Witness:
    """`command` notes the node that it runs for, and whether that is cordoned and empty at that moment."""

    def __init__(self, cluster, folder, kubectl):
        self._file = Path(folder) / "serviced"
        self._file.touch()
        ask = shlex.join([str(kubectl), "--kubeconfig", str(cluster.kubeconfig), "get", "--raw"])
        closed = f"""$({ask} "/api/v1/nodes/$NODEPLAN_NODE" | grep -c '"unschedulable":true')"""
        empty = (
            f"""$({ask} "/api/v1/pods?fieldSelector=spec.nodeName=$NODEPLAN_NODE" | grep -cF '"items":[]')"""
        )
        file, mark = shlex.quote(str(self._file)), shlex.quote(f"{self._file}-") + "$$"
        self.command = f': > {mark}; echo "$NODEPLAN_NODE {closed} {empty}" >> {file}; rm {mark}'

    @property
    def is_busy(self):
        return any(self._file.parent.glob(f"{self._file.name}-*"))

    @property
    def nodes(self):
        lines = [line.split() for line in self._file.read_text().splitlines()]
        assert all(line[1:] == ["1", "1"] for line in lines), lines
        return [line[0] for line in lines]
