from tests.support.objects import node_object
from tests.support.workloads import create, deployment_object, pods_in

OLD, NEW = {"example.com/disk": "ssd"}, {"example.com/storage": "ssd"}


def set_up(cluster, folder):
    cluster.add_nodes(node_object("db-1", OLD), node_object("db-2", OLD))
    backup = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "backup", "namespace": "default"}}
    backup["data"] = {"nodes": "example.com/disk=ssd"}
    create(cluster, backup, deployment_object("db", 2, selector=OLD))
    cluster.kubelets.settle()


def check(cluster, folder):
    assert [node["metadata"]["labels"] for node in cluster.nodes().values()] == [NEW, NEW]
    assert [pod["status"]["phase"] for pod in pods_in(cluster)] == ["Running", "Running"]
