import json
from pathlib import Path

import pytest

from tests.operations.roll.test_waves import CONTROL_PLANE, app, budget, cordoned, nodes
from tests.support.commands import nodeplan
from tests.support.objects import whole_cluster
from tests.support.workloads import pod_object


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, more=()):
        items = [*nodes("abc"), *app("web", "abc"), budget("web", 3, 1), *app("wiki", "a"), *more]
        (tmp_path / "state.json").write_text(whole_cluster(items))
        return nodeplan("roll", *arguments, "--mock", "state.json")

    return run


def record(text):
    metadata = {"name": "nodeplan-roll", "namespace": "kube-system"}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"roll.json": text}}


def stored_with(**fields):
    least = {
        "version": 1,
        "id": "1",
        "started": "2026-12-29T04:00:00Z",
        "by": "",
        "settings": {},
        "nodes": [],
    }
    return json.dumps(least | fields)


def test_a_dry_run_needs_no_right_to_write_and_says_why_each_wave_is_no_larger(run):
    ran = run("a", "b", "--max-unavailable", "2", "--dry-run", "--read-only", "-o", "json")
    assert [(it["nodes"], it["limit"]) for it in ran.json["waves"]] == [(["a"], "budget"), (["b"], "last")]
    assert "default/web allows 1 disruption" in ran.json["waves"][0]["reason"]
    assert [(each["workload"], each["effect"]) for each in ran.json["findings"]] == [
        ("Deployment default/wiki", "interrupted")
    ]


def test_on_the_mock_a_roll_plays_through_and_runs_no_command(run, tmp_path):
    ran = run("a", "b", "c", "--surge", "--wait", "reboot", "--run", "touch ran", "--yes")
    assert (ran.code, ran.out.splitlines()[-1]) == (0, "Rolled: 3 of 3 nodes done, in 3 waves.")
    assert "wiki is back to replicas: 1" in ran.err
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--run true --yes", "Name at least one node"),
        ("a --run true --wait ready", "needs --yes"),
        ("a --run true --yes", "--run needs --wait"),
        ("a --command-ended", "only with --resume"),
        ("a --run= --yes", "it is empty"),
        ("a --run true --yes --read-only", "--read-only"),
        ("a --run true --yes --max-unavailable 0", "is not a count"),
        ("a --run true --wait ready --yes --inventory nowhere", "nowhere"),
        ("a --run true --yes --pod-selector ==", "is not a selector"),
        ("--resume --run true --yes", "no unfinished roll"),
        ("--resume --abort", "only one of"),
        ("--abort --dry-run", "no option of a roll"),
        ("a --all --dry-run", "--all takes no nodes"),
        ("a --accept wiki --dry-run", "is not NAMESPACE/NAME"),
        ("a --status", "takes no nodes"),
    ],
)
def test_a_doubtful_command_starts_nothing(run, arguments, words):
    ran = run(*arguments.split())
    assert (ran.code, words in ran.err, "draining" in ran.err) == (2, True, False), ran.err


def test_a_record_of_version_1_is_shown_and_resumed(run):
    stored = """{"version":1,"id":"20261229-040000-ab12","started":"2026-12-29T04:00:00Z","by":"ops",
      "settings":{"max_unavailable":"2","wait":"ready","drain":{"surge":true},"reason":"kernel"},
      "nodes":[{"name":"gone","uid":"1"},{"name":"a","uid":"2","step":"done"}],"has_command":true,"wave":1}"""
    shown = run("--status", more=[record(stored)]).out
    assert "1 of 2 nodes done, 1 waiting" in shown
    assert "With: --max-unavailable 2 --reason kernel --surge" in shown
    resumed = run("--resume", "--run", "true", "--yes", more=[record(stored)])
    assert (resumed.code, "gone: skipped: it has left the cluster" in resumed.out) == (0, True)


def test_a_node_in_progress_narrows_no_later_wave_of_the_rest(run):
    nodes_left = [{"name": name, "uid": name} for name in "wxyz"]
    nodes_left[0]["step"] = "running"
    settings = {"max_unavailable": "2"}
    stored = {"version": 1, "id": "1", "started": "2026-12-29T04:00:00Z", "by": "", "settings": settings}
    more = [cordoned("w"), *nodes("xyz"), record(json.dumps(stored | {"nodes": nodes_left}))]
    waves = run("--resume", "--dry-run", "-o", "json", more=more).json["waves"]
    assert [it["nodes"] for it in waves] == [["w", "x"], ["y", "z"]]


@pytest.mark.parametrize(
    ("stored", "words", "abort_code"),
    [
        ('{"version":2}', "needs a newer nodeplan", 2),
        ('{"version":1,"id', "--abort` clears it", 0),
        ("", "cannot be read", 0),
        (stored_with(settings={"drain": {"pod_selector": "a in ("}}), "is not a selector", 0),
        (stored_with(settings={"ready_timeout": -1}), "a timeout is negative", 0),
        (stored_with(nodes=[{"name": "a", "uid": "1"}] * 2), "is in it twice", 0),
        (stored_with(selector="a in ("), "is not a selector", 0),
    ],
)
def test_a_record_that_cannot_be_read_keeps_other_rolls_out(run, stored, words, abort_code):
    for arguments in (["a", "--run", "true", "--yes"], ["--resume", "--yes"], ["--status"]):
        ran = run(*arguments, more=[record(stored)])
        assert (ran.code, words in ran.out + ran.err) == (2, True)
    assert run("--abort", "--yes", more=[record(stored)]).code == abort_code


def etcd(name, **more):
    return [*nodes([name], CONTROL_PLANE), pod_object(f"etcd-{name}", name, mirror=True, **more)]


def test_a_control_plane_node_does_not_go_while_another_s_static_pod_is_unready(run):
    members = [*etcd("cp1", ready=False), *etcd("cp2"), *etcd("cp3")]
    refused = run("cp2", "cp3", "--dry-run", more=members)
    assert (refused.code, "default/etcd-cp1" in refused.err) == (2, True)
    assert run("a", "--dry-run", more=members).code == 0
    waves = run("cp2", "cp1", "--dry-run", "-o", "json", more=members).json["waves"]
    assert [wave["nodes"] for wave in waves] == [["cp1"], ["cp2"]]


@pytest.mark.parametrize(
    ("count", "node", "is_warned"), [(2, "cp0", True), (2, "b", False), (3, "cp0", False)]
)
def test_two_etcd_members_are_a_finding(run, count, node, is_warned):
    members = [each for number in range(count) for each in etcd(f"cp{number}")]
    findings = run(node, "--dry-run", "-o", "json", more=members).json["findings"]
    assert ("StaticPod default/etcd" in [each["workload"] for each in findings]) is is_warned


def test_a_record_and_a_cordon_note_of_the_last_release_are_resumed(run):
    """The release wrote both, and was killed during the command for y."""
    stored = json.loads((Path(__file__).parent / "released_roll.json").read_text())
    assert "1 of 3 nodes done, 1 in progress, 1 waiting" in run("--status", more=stored).out
    assert "kernel" in nodeplan("nodes", "y", "--mock", "state.json").out
    resume = "--resume", "--run", "true", "--yes"
    assert "may still be running" in run(*resume, more=stored).err
    ran = run(*resume, "--command-ended", more=stored)
    assert (ran.code, "y: done\n" in ran.err, "3 of 3 nodes done" in ran.out) == (0, True, True), ran.err
