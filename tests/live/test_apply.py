"""Plan and apply on the real API server."""

import json
import shutil

import pytest

from tests.inventory.diff.inventories import RECORD, record
from tests.support.fault_proxy import answer, before_forwarding
from tests.support.objects import node_object
from tests.support.workloads import create, pod_object

THEIRS = {"key": "theirs", "value": "x", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"}
OURS = {"key": "ours", "effect": "NoSchedule"}


def test_a_dry_run_stores_nothing_and_a_second_apply_sends_no_write(cluster, site):
    cluster.add_nodes(node_object("a"), node_object("right", {"example.com/x": "1"}))
    site.declare({"a": {"labels": {"x": "1"}, "taints": [OURS]}, "right": {"labels": {"x": "1"}}})
    before = cluster.nodes()
    site.plan(code=1)
    assert cluster.writes() == []
    site.run("apply", site.folder, "--dry-run")
    assert cluster.nodes() == before
    site.apply()
    site.plan(code=0)
    site.apply()
    assert [
        (it["verb"], it["objectRef"]["name"], "dryRun" in it["requestURI"]) for it in cluster.writes()
    ] == [
        ("patch", "a", True),
        ("patch", "a", False),
    ]


def test_an_empty_label_value_is_set_and_stays_in_sync(cluster, site):
    cluster.add_nodes(node_object("a", {"example.com/was": "full"}))
    site.declare({"a": {"labels": {"new": "", "was": ""}}})
    site.apply()
    assert site.settings()["a"]["labels"] == {"example.com/new": "", "example.com/was": ""}
    site.plan(code=0)


def test_one_taint_key_has_two_effects(cluster, site):
    cluster.add_nodes(node_object("a"))
    taints = [{"key": "k", "value": "1", "effect": "NoSchedule"}, {"key": "k", "effect": "NoExecute"}]
    for declared in (taints, taints[1:]):
        site.declare({"a": {"taints": declared}})
        site.apply()
        assert site.settings()["a"]["taints"] == declared
        site.plan(code=0)


def test_a_taint_comes_and_goes_while_another_writers_stays_identical(cluster, site):
    cluster.add_nodes(node_object("a", taints=[THEIRS]))
    for declared in ([OURS], []):
        site.declare({"a": {"taints": declared}})
        site.apply()
        assert site.settings()["a"]["taints"] == [THEIRS, *declared]
    assert site.settings()["a"]["annotations"] == {}


def test_a_taint_added_between_our_read_and_our_write_survives(cluster, site, site_proxy):
    cluster.add_nodes(node_object("a"))
    site.declare({"a": {"taints": [OURS]}})
    site_proxy.on(
        "PATCH", "", before_forwarding(lambda: cluster.patch_node("a", {"spec": {"taints": [THEIRS]}}))
    )
    site.apply()
    assert site.settings()["a"]["taints"] == [THEIRS, OURS]


def test_a_labels_only_inventory_never_touches_taints(cluster, site, site_proxy):
    cluster.add_nodes(node_object("a", taints=[THEIRS, "example.com/t:NoSchedule"]))
    taints = site.settings()["a"]["taints"]
    site.declare({"a": {"labels": {"x": "1"}}})
    site.apply()
    assert [json.loads(seen.body).keys() for seen in site_proxy.requests("PATCH")] == [{"metadata"}]
    assert site.settings()["a"]["taints"] == taints


def test_a_dropped_label_goes_also_from_a_fresh_checkout(cluster, site, private_home, tmp_path):
    cluster.add_nodes(node_object("a", {"other.io/theirs": "1"}))
    site.declare({"a": {"labels": {"x": "1", "other.io/ours": "1", "/bare": "1"}}})
    site.apply()
    shutil.rmtree(private_home)
    site.folder = tmp_path / "fresh"
    site.declare({"a": {}})
    site.apply()
    assert site.settings()["a"] == {"labels": {"other.io/theirs": "1"}, "taints": [], "annotations": {}}


def test_a_missing_node_is_not_created_and_the_others_proceed(cluster, site):
    cluster.add_nodes(node_object("a"), node_object("b.lan"))
    site.declare({name: {"labels": {"x": "1"}} for name in "ab"})
    ran = site.apply("-o", "json", code=2)
    assert ran.json["missing"] == ["b"] and "Did you mean b.lan?" in ran.err
    assert (list(cluster.nodes()), site.having("example.com/x")) == (["a", "b.lan"], ["a"])


@pytest.mark.parametrize(("returns", "cause"), [(False, "the node was deleted"), (True, "another node")])
def test_a_node_that_went_after_the_plan_is_not_written(cluster, site, site_proxy, returns, cause):
    def go():
        cluster.delete_node("a")
        cluster.add_nodes(*[node_object("a")] * returns)

    cluster.add_nodes(node_object("a"))
    site.declare({"a": {"labels": {"x": "1"}}})
    site_proxy.on("PATCH", "", before_forwarding(go))
    assert cause in site.apply(code=2).err
    assert (list(cluster.nodes()), site.having("example.com/x")) == (["a"] * returns, [])


def test_a_node_registered_again_shows_drift_and_is_restored(cluster, site):
    cluster.add_nodes(node_object("a"))
    site.declare({"a": {"labels": {"x": "1"}, "taints": [OURS], "annotations": {"note": "n"}}})
    site.apply()
    wanted = site.settings()
    cluster.delete_node("a")
    cluster.add_nodes(node_object("a"))
    assert len(site.plan("-o", "json", code=1).json["changes"]) == 3
    site.apply()
    assert site.settings() == wanted


def test_a_node_that_joins_a_pool_shows_as_drift(cluster, site):
    pools = [
        {"name": "by-label", "selector": "spot=true", "profile": "p"},
        {"name": "by-annotation", "annotation_selector": "group=g", "profile": "p"},
    ]
    site.declare(profiles={"p": {"labels": {"x": "1"}}}, pools=pools)
    cluster.add_nodes(node_object("a", {"spot": "true"}), node_object("other", {"spot": "false"}))
    site.apply()
    site.plan(code=0)
    cluster.add_nodes(node_object("b", annotations={"group": "g"}))
    assert site.plan(code=1).out.startswith("[+] b: example.com/x=1\n\n")
    site.apply()
    assert site.having("example.com/x") == ["a", "b"]


def test_only_an_adopted_key_goes_when_it_is_dropped(cluster, site):
    cluster.add_nodes(node_object("a", {"disk": "ssd"}), node_object("b", {"disk": "ssd"}))
    site.declare({name: {"labels": {"/disk": "ssd"}} for name in "ab"})
    assert "2 declared keys already in place" in site.plan(code=0).out
    assert "[=] a: disk=ssd" in site.apply("--adopt", "--node", "a").out
    site.declare({"a": {}, "b": {}})
    site.apply()
    assert site.having("disk") == ["b"]


def test_an_orphan_is_left_alone_until_pruned(cluster, site):
    cluster.add_nodes(
        node_object("a", {"example.com/unrecorded": "1", "x": "1"}, [THEIRS], record(labels=["x"]))
    )
    site.declare({})
    assert "1 orphaned node (a)" in site.apply().out
    assert cluster.writes() == []
    site.apply("--prune-orphans")
    assert site.settings()["a"] == {
        "labels": {"example.com/unrecorded": "1"},
        "taints": [THEIRS],
        "annotations": {},
    }


def test_two_prefixes_share_a_node_and_other_claims_are_warned_of(cluster, site):
    cluster.add_nodes(node_object("a", annotations={"cluster.x-k8s.io/labels-from-machine": "example.com/x"}))
    site.declare({"a": {"labels": {"x": "1"}}})
    assert "Cluster API also claims the label example.com/x" in site.apply().err
    for entry in ({"labels": {"x": "2"}, "taints": [OURS]}, {}):
        site.declare({"a": entry}, label_prefix="other.example")
        site.apply()
    node = site.settings()["a"]
    assert (node["labels"], node["taints"]) == ({"example.com/x": "1"}, [])
    assert [key for key in node["annotations"] if "nodeplan" in key] == [RECORD]


def test_an_eviction_needs_consent_which_yes_does_not_give(cluster, site):
    cluster.add_nodes(node_object("a"), node_object("b"))
    create(cluster, pod_object("web", "a"))
    site.declare({"a": {"taints": ["repair:NoExecute"]}})
    ran = site.apply("-o", "json", code=2)
    assert "--allow-disruption" in ran.err and cluster.writes() == []
    assert [ran.json[key] for key in ("applied", "skipped", "failed")] == [0, 1, 0]
    (impact,) = ran.json["impact"]
    assert "repair" in impact.pop("reason")
    assert impact == {"pod": "default/web", "node": "a", "outcome": "evicted", "after_seconds": 0}
    site.apply("--dry-run")
    site.apply("--allow-disruption")
    site.plan(code=0)


def test_an_unknown_impact_needs_consent_unless_the_change_cannot_hurt(cluster, site, site_proxy):
    cluster.add_nodes(node_object("a"))
    site_proxy.on("GET", "/pods", answer(403), times=None)
    site.declare({"a": {"taints": [OURS]}})
    assert site.plan("-o", "json", code=1).json["impact"] is None
    assert "Impact unknown" in site.apply(code=2).out
    assert cluster.writes() == []
    site.apply("--allow-disruption")
    site.declare({"a": {}})
    site.apply()
    assert site.settings()["a"]["taints"] == []


def test_batches_pause_and_stop_at_the_first_failure(cluster, site, site_proxy):
    cluster.add_nodes(*map(node_object, "abcdef"))
    site.declare({name: {"labels": {"x": "1"}} for name in "abcdef"})
    site_proxy.on("PATCH", "/nodes/c", answer(422))
    ran = site.apply("--batch", 2, "--pause", "300ms", code=2)
    assert site.having("example.com/x") == ["a", "b", "d"]
    assert "2 nodes not tried: the batches stopped when c failed" in ran.out
    times = sorted(seen.at for seen in site_proxy.requests("PATCH"))
    assert times[2] - times[1] >= 0.3


def test_an_inventory_with_a_context_goes_to_no_other(cluster, site, tmp_path):
    config = json.loads(cluster.kubeconfig_for("product").read_text())
    config["users"].append({"name": "nobody", "user": {"token": "nobody-token"}})
    config["contexts"].append({"name": "other", "context": {"cluster": "test", "user": "nobody"}})
    site.kubeconfig = tmp_path / "kubeconfig"
    site.kubeconfig.write_text(json.dumps(config | {"current-context": "other"}))
    cluster.add_nodes(node_object("a"))

    site.declare({"a": {"labels": {"x": "1"}}}, context="absent")
    assert "absent" in site.apply(code=2).err
    site.declare({"a": {"labels": {"x": "1"}}}, context="test")
    assert "--context other is refused" in site.apply("--context", "other", code=2).err
    assert cluster.requests() == []

    hint = site.apply().out.splitlines()[-1]
    assert site.having("example.com/x") == ["a"]
    site.run(*hint.partition(": nodeplan ")[2].split(), "--yes")
    assert site.having("example.com/x") == []
