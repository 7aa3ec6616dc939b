"""Two inventories that cover one node."""

import json

import pytest

from nodeplan.inventory.load import load_inventory
from tests.inventory.diff.inventories import RECORD, write_inventory
from tests.support.objects import node_object

DB = {"a": {"labels": {"role": "db"}, "taints": ["dedicated=db:NoSchedule"]}}
DB_KEYS = {"labels": ["example.com/role"], "taints": ["dedicated:NoSchedule"]}
TAINT = {"key": "dedicated", "value": "db", "effect": "NoSchedule"}


@pytest.fixture
def db(site, tmp_path):
    """The folder of another inventory, which has been applied."""
    site.cluster.add_nodes(node_object("a"))
    folder = write_inventory(tmp_path / "db", DB, cluster="db-team")
    site.run("apply", folder, "--yes")
    return folder


def owners(site):
    return json.loads(site.settings()["a"]["annotations"][RECORD])["inventories"]


def test_neither_removes_the_keys_of_the_other(site, db):
    site.declare({"a": {"labels": {"site": "fra1"}}})
    site.apply()
    site.run("plan", db)
    site.plan("--strict", code=0)
    assert owners(site) == {"db-team": DB_KEYS, "prod": {"labels": ["example.com/site"]}}
    site.declare({})
    site.apply("--prune-orphans")
    node = site.settings()["a"]
    assert (node["labels"], node["taints"]) == ({"example.com/role": "db"}, [TAINT])
    assert "orphan" not in site.plan(code=0).out
    site.undo()
    assert owners(site) == {"db-team": DB_KEYS, "prod": {"labels": ["example.com/site"]}}


def test_a_prefix_is_not_pruned_of_what_an_inventory_with_another_prefix_set(site, db):
    site.declare({"a": {"labels": {"example.com/rack": "1"}}}, label_prefix="other.example")
    site.apply()
    site.run("plan", db)


@pytest.mark.parametrize("entry", [{"labels": {"role": "web"}}, {"absent": {"taints": ["dedicated"]}}])
def test_anothers_key_is_changed_only_with_adopt_and_undo_gives_it_back(site, db, entry):
    site.declare({"a": entry})
    before = site.settings()
    assert "the inventory db-team set the" in site.apply(code=2).err
    assert site.settings() == before
    site.apply("--adopt")
    assert site.settings() != before
    site.undo()
    assert site.settings() == before


def test_adopt_follows_a_rename_and_makes_the_old_names_plan_stale(site, db, tmp_path):
    write_inventory(db, {"a": {}}, cluster="db-team")
    site.run("plan", db, "--out", tmp_path / "plan.json", code=1)
    site.declare(DB)
    site.apply("--adopt")
    assert owners(site) == {"prod": DB_KEYS}
    refused = site.run("apply", "--plan", tmp_path / "plan.json", "--yes", code=2)
    assert "now belongs to the inventory prod" in refused.err


def test_a_saved_label_is_recorded_under_its_inventory_and_takes_nothing(site, db):
    site.declare({"a": {}})
    saving = ["--save", "--inventory", site.folder, "--yes", "--overwrite"]
    assert "db-team" in site.run("label", "a", "example.com/role=web", *saving, code=2).err
    site.run("label", "a", "example.com/site=fra1", *saving)
    assert owners(site) == {"db-team": DB_KEYS, "prod": {"labels": ["example.com/site"]}}


@pytest.mark.parametrize(("name", "taken"), [("db-team", True), ("site-team", False)])
def test_an_import_carries_on_only_the_keys_of_its_name(site, db, name, taken):
    ran = site.run("import", site.folder, "--cluster", name)
    assert ("dedicated=db" in (site.folder / "cluster.yaml").read_text()) == taken
    assert ("other inventories set: db-team" in ran.out + ran.err) != taken
    assert load_inventory(site.folder).label_prefix == "example.com"
    site.plan(code=0)


def test_a_key_that_left_both_node_and_file_leaves_the_record(site, db):
    site.cluster.patch_node("a", {"spec": {"taints": None}})
    write_inventory(db, {"a": {"labels": {"role": "db"}}}, cluster="db-team")
    site.run("apply", db, "--yes")
    site.cluster.patch_node("a", {"spec": {"taints": [TAINT]}})
    site.run("plan", db)
    assert owners(site) == {"db-team": {"labels": ["example.com/role"]}}
