"""The journal and undo on the real API server."""

import json

import pytest

from tests.support.fault_proxy import answer, before_forwarding
from tests.support.objects import node_object
from tests.support.workloads import create, pod_object


@pytest.fixture(autouse=True)
def two_nodes(cluster, site):
    cluster.add_nodes(node_object("a"), node_object("b"))
    site.declare({name: {"labels": {"x": "1", "y": "1"}} for name in "ab"})


def test_the_entry_is_private_and_there_before_the_first_write(cluster, site, site_proxy, private_home):
    seen = []

    def look():
        seen.extend((file, json.loads(file.read_text())) for file in private_home.rglob("journal/*.json"))

    site_proxy.on("PATCH", "", before_forwarding(look))
    site.apply("--concurrency", 1)
    ((file, early),) = seen
    assert file.stat().st_mode & 0o777 == 0o600
    assert [(node["uid"], node.get("outcome")) for node in early["nodes"]] == [
        (node["metadata"]["uid"], None) for node in cluster.nodes().values()
    ]
    assert [node["outcome"] for node in json.loads(file.read_text())["nodes"]] == ["applied"] * 2
    assert "token" not in file.read_text()


def test_undo_restores_values_ownership_and_the_order_of_taints(cluster, site):
    dated = [{"key": key, "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"} for key in "pqr"]
    metadata = {"labels": {"example.com/empty": "", "disk": "hdd"}, "annotations": {"note": "two\nlines"}}
    cluster.patch_node("a", {"metadata": metadata, "spec": {"taints": dated}})
    site.declare({"a": {"taints": ["p:NoExecute"]}}, prune="owned")
    site.apply("--adopt")
    before = site.settings()

    entry = {
        "labels": {"/disk": "ssd"},
        "taints": ["q=1:NoExecute", "s:NoSchedule"],
        "annotations": {"note": ""},
    }
    site.declare({"a": entry, "b": entry})
    site.apply()
    after = site.settings()
    site.undo("--dry-run")
    assert site.settings() == after != before
    assert "leaves the YAML alone" in site.undo().err
    assert site.settings() == before
    site.undo()
    assert site.settings() == after


def test_undo_passes_over_what_changed_since(cluster, site):
    site.apply()
    cluster.patch_node("a", {"metadata": {"labels": {"example.com/x": "2", "theirs": "1"}}})
    labels, annotations = site.settings()["b"]["labels"], site.settings()["b"]["annotations"]
    cluster.delete_node("b")
    cluster.add_nodes(node_object("b", labels, (), annotations))
    ran = site.undo()
    assert "a: skipped: the label example.com/x has changed since" in ran.err
    assert "b: skipped: it was replaced" in ran.err
    assert [node["labels"] for node in site.settings().values()] == [
        {"example.com/x": "2", "theirs": "1"},
        labels,
    ]


def test_an_earlier_apply_is_undone_by_its_id(site):
    first = site.apply("--node", "a", "-o", "json").json["journal_id"]
    site.apply()
    site.undo(first)
    assert site.having("example.com/x") == ["b"]
    assert f"undoes {first}" in site.run("history").out.splitlines()[1]


def test_a_failed_undo_is_finished_by_running_it_again(site, site_proxy):
    site.apply()
    site_proxy.on("PATCH", "/nodes/b", answer(422))
    site.undo(code=2)
    assert site.having("example.com/x") == ["b"]
    site.undo()
    assert site.having("example.com/x") == []


def test_an_undo_that_hurts_needs_consent(cluster, site):
    site.apply()
    create(cluster, pod_object("web", "a", selector={"example.com/x": "1"}))
    assert "1 pod stranded" in site.undo(code=2).err
    assert site.having("example.com/x") == ["a", "b"]
    site.undo("--allow-disruption")
    assert site.having("example.com/x") == []


def test_undo_refuses_another_cluster_with_the_same_names(site, new_control_plane):
    site.apply()
    with new_control_plane() as twin:
        twin.add_nodes(*(node_object(name, **node) for name, node in site.settings().items()))
        site.kubeconfig = twin.kubeconfig
        assert "was made on another cluster" in site.undo(code=2).err
        assert twin.writes() == []
