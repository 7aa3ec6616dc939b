import pytest

from tests.scheduling.clusters import node, pod
from tests.support.autoscalers import group_status, node_pool, pool_labels, status_map
from tests.support.commands import nodeplan
from tests.support.objects import whole_cluster


@pytest.mark.parametrize(
    ("labels", "autoscaler", "said"),
    [
        (
            pool_labels(),
            node_pool(limits={"cpu": "12"}, used={"cpu": "8"}),
            "Karpenter should add about 1 node to NodePool general.",
        ),
        (
            {"pool": "workers"},
            status_map(group_status("workers", 2, most=2)),
            "No autoscaler can help: node group workers is at its maximum size.",
        ),
    ],
    ids=["karpenter", "cluster autoscaler"],
)
def test_why_says_the_same_of_a_cluster_and_of_its_snapshot(tmp_path, labels, autoscaler, said):
    nodes = [node(name, labels=labels) for name in "ab"]
    whole, saved = tmp_path / "whole.json", tmp_path / "saved.json"
    pods = pod("web", "a", "3"), pod("db", "b", "3"), pod("new", cpu="3")
    whole.write_text(whole_cluster([*nodes, *pods, autoscaler]))
    assert nodeplan("snapshot", saved, "--mock", whole).code == 0
    for file in (whole, saved):
        (explained,) = nodeplan("why", "--mock", file, "-o", "json").json["pods"]
        assert (explained["autoscaler"], f"{explained['autoscaling']['message']}.") == (said, said)
    assert said in nodeplan("why", "--mock", saved).out
