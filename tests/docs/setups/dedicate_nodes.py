from tests.support.objects import node_object
from tests.support.waiting import wait_until
from tests.support.workloads import create, deployment_object, pods_in

GROUP = "eks.amazonaws.com/nodegroup"


def set_up(cluster, folder):
    """Both workloads start on the node to dedicate."""
    cluster.add_nodes(node_object("db-1", {GROUP: "db"}))
    create(cluster, deployment_object("postgres", selector={GROUP: "db"}), deployment_object("web", 2))
    cluster.kubelets.settle()
    cluster.add_nodes(node_object("general-1", {GROUP: "general"}))


def check(cluster, folder):
    def places():
        return {(pod["metadata"]["labels"]["app"], pod["spec"].get("nodeName")) for pod in pods_in(cluster)}

    wait_until(lambda: places() == {("postgres", "db-1"), ("web", "general-1")}, "web to have moved")
    node = cluster.node("db-1")
    assert (node["metadata"]["labels"], node["spec"].get("taints")) == ({GROUP: "db"}, None)
