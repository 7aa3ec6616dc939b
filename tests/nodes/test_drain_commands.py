import json

import pytest

from tests.support.commands import nodeplan
from tests.support.objects import node_object
from tests.support.workloads import budget_object, pod_object


@pytest.fixture
def run(tmp_path):
    closed = node_object("closed", {"pool": "old"})
    closed["spec"]["unschedulable"] = True
    items = [
        node_object("worker-1", {"pool": "old"}),
        node_object("worker-2"),
        closed,
        pod_object("web", "worker-1", owner="Deployment/web"),
        pod_object("agent", "worker-1", owner="DaemonSet/agent"),
        pod_object("bare", "closed", empty_dir=True),
        pod_object("db", "worker-2", owner="StatefulSet/db", labels={"app": "db"}),
        budget_object("db", {"app": "db"}),
    ]
    state = tmp_path / "state.json"
    state.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    return lambda *arguments: nodeplan(*arguments, "--mock", state)


def test_cordon_and_uncordon_say_what_changed(run):
    assert run("cordon", "-l", "pool=old", "--yes").out == "closed: already cordoned\nworker-1: cordoned\n"
    assert run("uncordon", "node/closed", "--dry-run").out == "closed: would be uncordoned\n"
    nothing_to_ask = run("uncordon", "worker-1", "-o", "json")
    assert (nothing_to_ask.code, nothing_to_ask.json["nodes"]) == (
        0,
        [{"node": "worker-1", "changed": False, "error": None}],
    )


@pytest.mark.parametrize("command", ["cordon", "drain"])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--yes"], "Name at least one node"),
        (["--yes", "-l", ""], "it is empty"),
        (["--yes", "-l", "pool=new"], "No node matches pool=new"),
        (["--yes", "worker-1", "workr-2"], "Did you mean worker-2"),
        (["--yes", "worker-1", "--read-only"], "--read-only"),
        (["worker-1"], "needs --yes"),
    ],
)
def test_nothing_is_written_on_a_doubtful_command(run, command, arguments, words):
    ran = run(command, *arguments)
    assert ran.code == 2
    assert words in ran.err
    assert ": cordoned" not in ran.out + ran.err


def test_drain_shows_verdicts_then_progress_then_the_result(run):
    ran = run("drain", "worker-1", "--ignore-daemonsets", "--yes")
    assert ran.code == 0
    lines = ran.out.splitlines()
    assert any(line.startswith("Fits: ") for line in lines)
    assert lines[0].startswith("If drained: ")
    assert [*(line for line in lines if line.startswith("worker-1: ")), *lines[-2:]] == [
        "worker-1: skip default/agent: DaemonSet default/agent would put it back",
        "worker-1: evict default/web: it belongs to Deployment default/web",
        "Drain of 1 node: 1 pod to evict, 1 pod to skip",
        "Drained: 1 pod gone.",
    ]
    assert ran.err.splitlines()[-1] == "worker-1: default/web gone"


def test_drain_names_the_flags_it_needs(run):
    refused = run("drain", "closed", "--yes", "-o", "json")
    assert (refused.code, refused.json["missing_flags"]) == (2, ["--delete-emptydir-data", "--force"])
    allowed = run("drain", "closed", "--yes", "-o", "json", *refused.json["missing_flags"])
    assert (allowed.code, allowed.json["drained"]) == (0, True)


def test_a_drain_that_times_out_fails_and_names_the_budget(run):
    ran = run("drain", "worker-2", "--yes", "--timeout", "50ms", "--accept", "default/db", "-o", "json")
    assert (ran.code, ran.json["drained"], ran.json["cordoned"]) == (2, False, ["worker-2"])
    assert ran.json["preview"][0]["budgets"] == ["default/db"]
    assert ran.json["pods"][0]["state"] == "timed_out"
