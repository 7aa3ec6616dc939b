"""A snapshot of a real cluster answers as that cluster does."""

from tests.scheduling.clusters import HOST, node, pod
from tests.support.commands import nodeplan
from tests.support.waiting import wait_until
from tests.support.workloads import (
    budget_object,
    claim_object,
    container,
    controller_object,
    create,
    pods_in,
    spread,
    volume_object,
)

QUESTIONS = (
    "whatif --each node",
    "whatif --each node --as failed",
    "whatif b --as removed --add 1 --like a",
    "why",
    "nodes",
    "drain a --dry-run --surge",
    "roll a b --dry-run",
)


def test_a_snapshot_gives_the_answers_of_its_cluster(busy_cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cluster, live = busy_cluster, ("--kubeconfig", busy_cluster.kubeconfig)
    cluster.add_nodes(node("a"), node("b"), node("c", cordoned=True))
    secretive = container(cpu="500m") | {"env": [{"name": "PASSWORD", "value": "hunter2"}]}
    spreading = {"containers": [secretive], "topologySpreadConstraints": [spread("web", HOST, 1)]}
    budget = budget_object("web", {"app": "web"}, desired=2)
    create(
        cluster,
        controller_object("Deployment", "web", 2, **spreading),
        controller_object("Deployment", "huge", containers=[container(cpu="100")]),
        {key: value for key, value in budget.items() if key != "status"},
        volume_object("disk", HOST, "b", claim="data"),
        claim_object("data", "disk"),
        pod("db", "b", "1", owner="ReplicaSet/db", claims=["data"]),
    )
    wait_until(lambda: len(pods_in(cluster)) == 4, "the pods")
    assert nodeplan("cordon", "c", "--yes", "--reason", "a fan", *live).code == 0

    def answers(*source):
        ran = [nodeplan(*words.split(), *source, "-o", "json") for words in QUESTIONS]
        return [(each.code, each.json) for each in ran]

    def of_a_cluster_at_rest():
        cluster.kubelets.settle()
        before = answers(*live)
        assert nodeplan("snapshot", "s.json", *live).code == 0
        return before == answers(*live) and before

    expected = wait_until(of_a_cluster_at_rest, "the cluster to come to rest")
    saved = (tmp_path / "s.json").read_text()
    assert "hunter2" not in saved and '"serverVersion":"v1.' in saved
    assert expected[0][1]["room"] == "no_room" and expected[3][1]["pods"]
    for words, there, here in zip(QUESTIONS, expected, answers("--mock", "s.json"), strict=True):
        assert here == there, words
