from tests.support.objects import node_object


def set_up(cluster, folder):
    cluster.add_nodes(node_object("worker-1"))


def check(cluster, folder):
    assert cluster.node("worker-1")["metadata"]["labels"] == {"example.com/team": "payments"}
