"""What an edit means, which file it goes to, and when nothing may be written."""

import dataclasses
import os

import pytest

from nodeplan.errors import InputError, Location, NodeplanError
from nodeplan.inventory.diff.differ import Differ
from nodeplan.inventory.editor import _saving
from nodeplan.inventory.editor.editor import edit_nodes, edit_profile
from nodeplan.inventory.editor.edits import SetValue, keep_live
from nodeplan.inventory.load import load_inventory
from nodeplan.kube.node import Field
from tests.inventory.editor.typed import typed
from tests.support.objects import live_node

MAIN = """\
cluster: c
label_prefix: x.io
include: [more.yaml]
pools:
  - {name: spot, selector: y.io/spot, profile: batch}
nodes:
  - {name: a, profile: web}
  - {name: b, profile: web, labels: {tier: edge, rack: r1}}
"""
MORE = """\
profiles:
  web: {labels: {tier: web}}
  batch: {labels: {queue: slow}}
nodes:
  - {name: c}
"""


@pytest.fixture
def inventory(opened):
    return opened(MAIN, {"more.yaml": MORE})


def texts(inventory):
    return [file.read_text() for file in inventory.digests]


def test_each_entry_is_edited_in_its_own_file(inventory, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    result = edit_nodes(inventory, {name: typed(inventory, "rack=r2") for name in "bc"})
    assert texts(inventory) == [MAIN.replace("r1", "r2"), MORE.replace("c}", "c, labels: {rack: r2}}")]
    assert str(result) == "Edited 2 nodes in cluster.yaml, more.yaml."


def test_an_edit_that_changes_nothing_writes_nothing(inventory):
    inode = inventory.file.stat().st_ino
    edits = {"a": typed(inventory, "tier=web", "profile web"), "new": typed(inventory, "rack-", "profile")}
    assert edit_nodes(inventory, edits).files == ()
    result = edit_profile(inventory, "web", typed(inventory, "tier=web", "rack-"))
    assert str(result) == "Nothing to edit for the profile web."
    assert inventory.file.stat().st_ino == inode


def test_setting_the_profiles_value_drops_the_override(inventory):
    edit_nodes(inventory, {"b": typed(inventory, "tier=web")})
    assert texts(inventory)[0] == MAIN.replace("tier: edge, ", "")


def test_a_key_can_go_together_with_the_profile_that_gave_it(inventory):
    edit_nodes(inventory, {"b": typed(inventory, "tier-", "profile")})
    assert texts(inventory)[0].endswith("{name: b, labels: {rack: r1}}\n")


@pytest.mark.parametrize(
    ("node", "line", "cause"),
    [
        ("a", "profile wbe", "no profile 'wbe'. Did you mean 'web'"),
        ("a", "y.io/spot=1", r"(?s)would no longer load.*the pool 'spot' selects on the label y.io/spot"),
        ("../New", "rack=r1", "not a valid node name"),
    ],
)
def test_one_refusal_leaves_every_file_as_it_was(inventory, node, line, cause):
    with pytest.raises(NodeplanError, match=cause):
        edit_nodes(inventory, {"c": typed(inventory, "rack=r2"), node: typed(inventory, line)})
    assert texts(inventory) == [MAIN, MORE]


def test_a_profile_cannot_take_a_pools_key_or_a_profile_or_a_bad_value(inventory):
    bad = {
        "selects on": typed(inventory, "y.io/spot=1"),
        "cannot have a profile": typed(inventory, "profile batch"),
        "not a valid label": [SetValue(Field.LABEL, "k", "a b")],
    }
    for cause, edits in bad.items():
        with pytest.raises(NodeplanError, match=cause):
            edit_profile(inventory, "web", edits)
    assert texts(inventory) == [MAIN, MORE]


def test_live_nodes_tell_whether_a_pool_gives_the_key(inventory):
    live = {"in": live_node("in", {"y.io/spot": ""}), "out": live_node("out")}
    assert edit_nodes(inventory, {"out": typed(inventory, "queue-")}, live).files == ()
    edit_nodes(inventory, {"in": typed(inventory, "queue-")}, live)
    assert texts(inventory)[0] == MAIN + "  - {name: in, absent: {labels: [queue]}}\n"


def test_the_result_says_when_a_removed_key_will_stay_on_nodes(opened):
    live = {"a": live_node("a", {"x.io/tier": "web"}), "b": live_node("b", {"x.io/rack": "r1"})}
    pruning = opened(MAIN, {"more.yaml": MORE})
    assert edit_nodes(pruning, {"b": typed(pruning, "rack-")}, live).note == ""
    keeping = opened(MAIN + "prune: owned\n")
    result = edit_nodes(keeping, {"b": typed(keeping, "rack-")}, live)
    assert "not own x.io/rack on b," in str(result)
    assert [(str(change), change.old) for change in result.left_behind] == [("[-] b: x.io/rack", "r1")]
    keeping = load_inventory(keeping.file)
    assert "not own x.io/tier on a," in str(edit_profile(keeping, "web", typed(keeping, "tier-"), live))


def test_keeping_every_live_value_leaves_no_change(inventory):
    live = {"b": live_node("b", {"x.io/tier": "db", "x.io/extra": "1.10"})}
    changes = Differ(inventory).diff_node(live["b"]).changes
    assert len({change.operation for change in changes}) == 3
    edit_nodes(inventory, {"b": [keep_live(change) for change in changes]})
    assert Differ(load_inventory(inventory.file)).diff_node(live["b"]).changes == ()


def test_another_tools_file_is_not_edited(inventory):
    inventory = dataclasses.replace(inventory, editable=False)
    with pytest.raises(NodeplanError, match="only reads"):
        edit_nodes(inventory, {"a": typed(inventory, "rack=r2")})
    with pytest.raises(NodeplanError, match="only reads"):
        edit_profile(inventory, "web", typed(inventory, "rack=r2"))


@pytest.mark.parametrize("name", ["cluster.yaml", "more.yaml"])
def test_a_file_that_changed_since_it_was_read_stops_the_edit(inventory, tmp_path, name):
    with (tmp_path / name).open("a") as file:
        file.write("# mine\n")
    before = texts(inventory)
    with pytest.raises(NodeplanError, match=f"{name} has changed on disk"):
        edit_nodes(inventory, {"a": typed(inventory, "rack=r2")})
    assert texts(inventory) == before


def test_a_file_saved_while_the_edit_is_checked_is_kept(inventory, monkeypatch):
    load = _saving.read_inventory

    def save_meanwhile(*arguments):
        inventory.file.write_text(MAIN + "# mine\n")
        return load(*arguments)

    monkeypatch.setattr(_saving, "read_inventory", save_meanwhile)
    with pytest.raises(NodeplanError, match="has changed on disk"):
        edit_nodes(inventory, {"a": typed(inventory, "rack=r2")})
    assert texts(inventory) == [MAIN + "# mine\n", MORE]


def test_a_failed_write_puts_the_earlier_files_back(inventory, monkeypatch):
    write = _saving.replace_content

    def disk_fills_up(path, content):
        if path.name == "more.yaml":
            raise InputError.at(Location(path), "cannot be written: No space left on device.")
        write(path, content)

    monkeypatch.setattr(_saving, "replace_content", disk_fills_up)
    with pytest.raises(NodeplanError, match="No space left"):
        edit_nodes(inventory, {name: typed(inventory, "rack=r2") for name in "ac"})
    assert texts(inventory) == [MAIN, MORE]


def test_a_link_and_the_mode_survive(inventory, tmp_path):
    real = inventory.file.rename(tmp_path / "real.txt")
    real.chmod(0o640)
    inventory.file.symlink_to(real)
    edit_nodes(inventory, {"b": typed(inventory, "rack=r2")})
    assert (real.read_text(), real.stat().st_mode & 0o777) == (MAIN.replace("r1", "r2"), 0o640)
    assert sorted(os.listdir(tmp_path)) == ["cluster.yaml", "more.yaml", "real.txt"]  # noqa: PTH208


def test_a_read_only_file_is_not_replaced(inventory):
    inventory.file.chmod(0o444)
    with pytest.raises(NodeplanError, match="read-only"):
        edit_nodes(inventory, {"b": typed(inventory, "rack=r2")})


def test_utf16_is_refused_with_the_fix(tmp_path):
    (tmp_path / "cluster.yaml").write_text("cluster: c\n", encoding="utf-16")
    inventory = load_inventory(tmp_path)
    with pytest.raises(NodeplanError, match="Save it as UTF-8"):
        edit_nodes(inventory, {"a": typed(inventory, "rack=r2")})
