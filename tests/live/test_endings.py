"""However a run ends, it cleans up and says what it did."""

import json
import os
import resource
import signal
import subprocess

import pytest

from nodeplan.errors import NodeplanError
from nodeplan.plan.journal import Journal
from tests.support.commands import NODEPLAN, start_nodeplan
from tests.support.objects import node_object
from tests.support.waiting import wait_until
from tests.support.workloads import create, pod_object, pods_in

NAMES = "abcdef"
LABEL = "example.com/x"


@pytest.fixture
def site(site):
    site.cluster.add_nodes(*map(node_object, NAMES))
    site.declare({name: {"labels": {"x": "1"}} for name in NAMES})
    return site


def start(site, *arguments, **options):
    return start_nodeplan(*arguments, "--yes", "--kubeconfig", site.kubeconfig, **options)


def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    return os.fdopen(writing, "w")


def in_the_background():
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@pytest.mark.parametrize(
    ("number", "first"), [(signal.SIGTERM, None), (signal.SIGHUP, None), (signal.SIGTERM, in_the_background)]
)
def test_a_signal_gets_outcomes_json_and_an_undo_that_points_to_the_first_run(site, number, first):
    options = ["--batch", "2", "--pause", "1h", "-o", "json"]
    with start(site, "apply", site.folder, *options, preexec_fn=first) as process:
        wait_until(lambda: len(site.having(LABEL)) == 2)
        process.send_signal(number)
        out, err = process.communicate(timeout=60)
    result = json.loads(out)
    # The second answer may still have been on its way.
    assert (process.returncode, result["applied"] + result["failed"], result["skipped"]) == (2, 2, 4)
    assert result["journal_id"] in err and "4 not tried" in err

    pointer = f"For the rest: nodeplan undo {result['journal_id']}"
    assert pointer in site.apply().err and pointer in site.undo("--dry-run").err
    site.undo(result["journal_id"])
    assert site.having(LABEL) == list("cdef")


def test_a_signal_in_a_drain_prints_its_json_and_the_notice(site):
    create(site.cluster, pod_object("slow", "a", owner="ReplicaSet/web"))
    with start(site, "drain", "a", "-o", "json") as process:
        wait_until(lambda: "deletionTimestamp" in pods_in(site.cluster)[0]["metadata"])
        process.terminate()
        out, err = process.communicate(timeout=60)
    assert (process.returncode, json.loads(out)["drained"], json.loads(out)["cordoned"]) == (2, False, ["a"])
    assert "the cordon stays" in err and Journal().find("2").outcome == "failed"


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize("stream", [closed_pipe, lambda: os.fdopen(os.open("/dev/full", os.O_WRONLY), "w")])
def test_output_that_is_lost_stops_no_apply_and_hides_none(site, stream, form):
    with stream() as lost, start(site, "apply", site.folder, "-o", form, stdout=lost) as process:
        err = process.communicate(timeout=60)[1]
    assert (process.returncode, site.having(LABEL)) == (2, list(NAMES))
    assert "6 node changes applied" in err and Journal().ids()[0] in err and "unexpected" not in err


def test_nor_a_drain(site):
    pods = [pod_object(f"done-{number}", "a", phase="Succeeded") for number in range(4)]
    create(site.cluster, *pods)
    with closed_pipe() as lost, start(site, "drain", "a", stdout=lost, stderr=lost) as process:
        assert process.wait(60) == 2
    assert pods_in(site.cluster) == []


def test_a_closed_stderr_changes_nothing(site):
    line = f'"$0" plan {site.folder} --kubeconfig {site.kubeconfig} 2>&-'
    ran = subprocess.run(["sh", "-c", line, NODEPLAN], capture_output=True, text=True)
    assert ran.returncode == 1 and "6 changes on 6 nodes" in ran.stdout


def test_a_journal_that_cannot_be_finished_costs_only_a_warning(site):
    site.apply()
    size = (Journal().state_folder / "journal" / f"{Journal().ids()[0]}.json").stat().st_size
    site.undo()

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size - 20, size - 20))

    with start(site, "apply", site.folder, "-o", "json", preexec_fn=limit) as process:
        result = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, result["applied"]) == (0, 6) and "outcomes were not saved" in result[
        "warnings"
    ][0]


def test_a_drain_does_not_wait_for_a_journal(site, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    assert "This is not in the history" in site.run("drain", "a", "--yes").err
    assert site.cluster.node("a")["spec"]["unschedulable"]


def test_an_error_after_the_first_write_hides_none(site, monkeypatch):
    async def fail(*_):
        raise NodeplanError("a later part broke")

    monkeypatch.setattr("nodeplan.plan.execute.writes.Writes.sections", fail)
    err = site.apply(code=2).err
    assert "6 node changes applied" in err and "nodeplan undo" in err and "a later part broke" in err
