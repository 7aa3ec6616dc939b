"""A node's short name, as a command takes it and as a terminal shows it."""

import pytest

from nodeplan.errors import NodeplanError
from nodeplan.kube.scope import Scope
from nodeplan_tui.render.short_names import ShortNames
from tests.support.commands import nodeplan
from tests.support.objects import live_node, whole_cluster
from tests.support.sized import sized_node, sized_pod

NAMES = ["a.one.net", "b.one.net", "b.two.net", "c", "c.one.net", "10.0.0.1"]


@pytest.fixture
def run(tmp_path):
    pod = sized_pod("web", "a.one.net", cpu="3", owner="Deployment/web")
    (dump := tmp_path / "dump.json").write_text(whole_cluster([*map(sized_node, NAMES), pod]))
    return lambda *arguments: nodeplan(*arguments, "--mock", dump, "-o", "json")


@pytest.mark.parametrize("typed", ["a", "a…", "a.one.net"])
def test_commands_take_the_short_name(run, typed):
    (node,) = run("nodes", typed).json["nodes"]
    assert (node["name"], node["requested"]["cpu"]) == ("a.one.net", 3000)
    assert run("whatif", typed, "--add", "1", "--like", typed).json["nodes"] == ["a.one.net"]
    assert run("roll", typed, "--dry-run", "--no-inventory").json["waves"][0]["nodes"] == ["a.one.net"]
    assert [each["node"] for each in run("label", typed, "x=1", "--yes").json["changes"]] == ["a.one.net"]


def test_a_whole_name_wins_and_a_short_name_of_two_nodes_is_refused(run):
    assert run("whatif", "c").json["nodes"] == ["c"]
    assert "Did you mean b.one.net, b.two.net?" in run("cordon", "b", "--yes").err
    assert "There is no node '10'" in run("cordon", "10", "--yes").err


def test_a_name_that_a_program_kept_never_stands_for_another_node():
    with pytest.raises(NodeplanError, match="no node 'a'"):
        Scope(("a",)).live({"a.one.net": live_node("a.one.net")})


def test_only_a_name_that_stands_alone_is_shortened():
    text = "a.one.net, b.one.net and c.one.net; hostname=a.one.net, pod x/etcd-a.one.net. On a.one.net."
    assert ShortNames(NAMES).in_text(text) == text.replace("a.one.net,", "a,", 1).replace(
        "On a.one.net", "On a"
    )
