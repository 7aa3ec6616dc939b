"""A saved plan beside an inventory that has moved on."""

import shutil
from pathlib import Path

import pytest

from tests.support.commands import nodeplan
from tests.support.objects import node_object, whole_cluster

SAVED_BY_EE194B6 = Path(__file__).with_name("saved_plan_version_1.json")


@pytest.fixture
def apply(tmp_path, monkeypatch):
    """Plans in one checkout, and leaves the test in a copy of it."""
    folder, state = tmp_path / "planned" / "clusters" / "prod", tmp_path / "state.json"
    (folder / "nodes").mkdir(parents=True)
    (folder / "cluster.yaml").write_text("cluster: prod\ninclude: [nodes]\n")
    (folder / "nodes" / "a.yaml").write_text("nodes: [{name: a, labels: {team: old}}]\n")
    node = node_object("a", {"kustodian.io/team": "new"})
    node["metadata"]["uid"] = "uid-of-a"
    state.write_text(whole_cluster([node]))
    monkeypatch.chdir(tmp_path / "planned")
    assert nodeplan("plan", "clusters/prod", "--mock", state, "--out", tmp_path / "plan.json").code == 1
    monkeypatch.chdir(shutil.copytree(tmp_path / "planned", tmp_path / "merged"))

    def run(*path, plan=tmp_path / "plan.json"):
        return nodeplan("apply", *path, "--plan", plan, "--yes", "--mock", state)

    return run


@pytest.mark.parametrize("path", [(), ("clusters/prod",), (".",)])
def test_a_plan_applies_in_another_checkout_of_the_same_files(apply, path):
    assert "1 node change applied" in apply(*path).out


@pytest.mark.parametrize("where", [".", "clusters/prod"])
@pytest.mark.parametrize(
    ("file", "text"),
    [("a.yaml", "nodes: [{name: a, labels: {team: new}}]\n"), ("b.yaml", "nodes: [{name: b}]\n")],
)
def test_a_plan_is_refused_in_a_checkout_whose_inventory_differs(apply, monkeypatch, where, file, text):
    Path("clusters/prod/nodes", file).write_text(text)
    monkeypatch.chdir(where)
    ran = apply()
    assert (ran.code, ran.out) == (2, "") and "stale" in ran.err and "cluster.yaml has changed" in ran.err


def test_a_plan_applies_where_there_is_no_inventory_unless_one_is_named(apply, tmp_path):
    shutil.rmtree(tmp_path / "planned")
    shutil.rmtree("clusters")
    assert "no such file" in apply("clusters/prod").err
    assert "1 node change applied" in apply().out


def test_a_plan_without_a_digest_still_applies_but_cannot_be_compared(apply):
    assert "1 node change applied" in apply(plan=SAVED_BY_EE194B6).out
    assert "has no digest to compare" in apply("clusters/prod", plan=SAVED_BY_EE194B6).err
