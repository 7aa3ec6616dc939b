"""`plan --out`, `apply --plan` and `cluster_id`, on two real servers with the same context name."""

import json
import shutil

import pytest

from tests.live.roles import released_role
from tests.support.commands import installed
from tests.support.objects import node_object
from tests.support.workloads import create, pod_object

WANTED = {"a": {"labels": {"tier": "batch"}, "taints": ["gpu:NoExecute"]}, "b": {"labels": {"tier": "web"}}}
NODES = [node_object("a", {"example.com/tier": "web", "example.com/old": "1"}), node_object("b")]


def cluster_id(cluster):
    return cluster.request("GET", "/api/v1/namespaces/kube-system")["metadata"]["uid"]


@pytest.fixture
def saved(site, tmp_path):
    """A plan that evicts the pod `known`. Its inventory is gone."""
    site.cluster.add_nodes(*NODES)
    create(site.cluster, pod_object("known", "a"))
    site.declare(WANTED)
    site.plan("--out", tmp_path / "plan.json", code=1)
    shutil.rmtree(site.folder)
    return tmp_path / "plan.json"


def apply(file, cluster, *options, user="product"):
    return installed("apply", "--plan", file, "--yes", *options, "--kubeconfig", cluster.kubeconfig_for(user))


def label(cluster, name, **labels):
    cluster.patch_node(
        name, {"metadata": {"labels": {f"example.com/{key}": it for key, it in labels.items()}}}
    )


def test_exactly_what_was_reviewed_is_applied_once(site, saved):
    label(site.cluster, "a", new="theirs", old=None)
    refused = apply(saved, site.cluster)
    assert (refused.code, site.cluster.writes()) == (2, []) and "--allow-disruption" in refused.err

    ran = apply(saved, site.cluster, "--allow-disruption", "-o", "json")
    assert (ran.code, ran.json["applied"], ran.json["skipped"], len(ran.json["changes"])) == (0, 3, 1, 4)
    assert site.settings()["a"]["labels"] == {"example.com/tier": "batch", "example.com/new": "theirs"}

    site.cluster.forget_requests()
    again = site.run("apply", "--plan", saved)
    assert "4 changes already in the cluster" in again.out and site.cluster.writes() == []
    site.undo()
    assert site.settings()["a"]["labels"] == {"example.com/tier": "web", "example.com/new": "theirs"}


def replace_b(cluster):
    cluster.delete_node("b")
    cluster.add_nodes(NODES[1])


@pytest.mark.parametrize(
    ("move", "words"),
    [
        (replace_b, "b: it was replaced by another node of the same name"),
        (lambda cluster: cluster.delete_node("b"), "b: the node was deleted"),
        (
            lambda cluster: label(cluster, "b", tier="db"),
            "example.com/tier is now 'db', where the plan expects absent",
        ),
        (lambda cluster: label(cluster, "a", old="2"), "example.com/old is now '2'"),
        (lambda cluster: create(cluster, pod_object("late", "a")), "default/late"),
    ],
)
def test_a_plan_that_the_cluster_has_left_behind_writes_nothing(cluster, saved, move, words):
    move(cluster)
    ran = apply(saved, cluster, "--allow-disruption")
    assert (ran.code, cluster.writes()) == (2, []) and words in ran.err.partition("stale")[2]


@pytest.mark.parametrize("user", ["product", "writer"])
def test_another_cluster_is_refused_by_its_id_or_else_by_its_nodes(cluster, other_cluster, saved, user):
    other_cluster.add_nodes(*NODES)
    with released_role(other_cluster, "writer", "nodeplan-write"):
        ran = apply(saved, other_cluster, "--allow-disruption", user=user)
    assert (ran.code, cluster.writes(), other_cluster.writes()) == (2, [], [])
    evidence = cluster_id(other_cluster) if user == "product" else "none of the nodes that the plan saw"
    assert "is another cluster" in ran.err and evidence in ran.err


def test_the_released_role_saves_and_applies_a_plan(site, tmp_path):
    site.cluster.add_nodes(*NODES)
    site.declare({"b": WANTED["b"]})
    site.kubeconfig = site.cluster.kubeconfig_for("writer")
    with released_role(site.cluster, "writer", "nodeplan-write"):
        assert site.plan("--out", tmp_path / "plan.json", "-o", "json", code=1).json["cluster_id"] is None
        site.run("apply", "--plan", tmp_path / "plan.json", "--yes")
        site.plan("--out", tmp_path / "plan.json", code=0)


def test_a_pinned_inventory_goes_to_its_own_cluster_only(site, other_cluster):
    for each in (site.cluster, other_cluster):
        each.add_nodes(*NODES)
    site.declare({"b": WANTED["b"]}, context="test", cluster_id=cluster_id(site.cluster))
    elsewhere = installed("apply", site.folder, "--yes", "--kubeconfig", other_cluster.kubeconfig)
    assert elsewhere.code == 2 and cluster_id(other_cluster) in elsewhere.err
    with released_role(site.cluster, "writer", "nodeplan-write"):
        blind = installed(
            "apply", site.folder, "--yes", "--kubeconfig", site.cluster.kubeconfig_for("writer")
        )
    assert blind.code == 2 and "resourceNames: [kube-system], verbs: [get]" in blind.err
    assert site.cluster.writes() == other_cluster.writes() == []
    site.apply()


def edited(content):
    saved = json.loads(content)
    saved["plan"]["nodes"][0]["changes"][0]["operation"] = "adopt"
    return json.dumps(saved)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda content: content[: len(content) // 2], "is cut short"),
        (lambda content: "", "is cut short"),
        (lambda content: json.dumps(json.loads(content) | {"version": 2}), "needs a newer nodeplan"),
        (lambda content: json.dumps({"version": 1, "changes": []}), "only a report"),
        (lambda content: content.replace('"label"', '"sticker"'), "was edited"),
        (edited, "was edited"),
    ],
)
def test_a_spoilt_file_is_named_with_the_cause(site, saved, spoil, words):
    saved.write_text(spoil(saved.read_text()))
    ran = site.run("apply", "--plan", saved, "--yes", "--allow-disruption", code=2)
    assert "plan.json: " in ran.err and words in ran.err and site.cluster.writes() == []


def test_options_that_would_shape_a_plan_are_refused_beside_a_saved_one(site, saved):
    assert (
        "--node has no meaning with --plan" in site.run("apply", "--plan", saved, "--node", "b", code=2).err
    )
