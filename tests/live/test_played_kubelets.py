"""The other tests' stand-in for kubelets behaves as they expect."""

from tests.support.kubelets import is_ready
from tests.support.objects import node_object
from tests.support.workloads import create, deployment_object, path_of, pods_in


def test_pods_start_move_and_stay_on_a_dead_node(busy_cluster):
    cluster, kubelets = busy_cluster, busy_cluster.kubelets
    cluster.add_nodes(node_object("a"))
    create(cluster, deployment_object("web", 2))
    assert [is_ready(pod) for pod in kubelets.settle()] == [True, True]

    cluster.add_nodes(node_object("b"))
    kubelets.kill("a")
    assert {taint["key"] for taint in cluster.node("a")["spec"]["taints"]} == {
        "node.kubernetes.io/unreachable"
    }
    cluster.request("DELETE", path_of(pods_in(cluster)[0]))
    placed = sorted((pod["spec"]["nodeName"], is_ready(pod)) for pod in kubelets.settle())
    assert placed == [("a", False), ("a", False), ("b", True)]

    kubelets.revive("a")
    assert [is_ready(pod) for pod in kubelets.settle()] == [True, True]
    cluster.empty()
    assert (pods_in(cluster), cluster.nodes()) == ([], {})
