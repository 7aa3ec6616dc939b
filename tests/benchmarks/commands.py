"""`plan` and `apply` beside kubectl and bare patches."""

import math
import re
from functools import partial

from nodeplan.files.yaml_writer import dump_yaml_documents
from tests.benchmarks.groups import On, group
from tests.benchmarks.nodes import PREFIX, new_labels
from tests.benchmarks.processes import interleave, ours
from tests.benchmarks.results import Row, megabytes, seconds

DIFF, APPLY = "`kubectl diff --server-side`", "`kubectl apply --server-side`"
_GET_NODES = "`kubectl get nodes`"


@group("reads", On.LARGE, On.SMALL)
def measure_reads(fleet, runs):
    # Not timed: they fill kubectl's discovery cache and Python's bytecode cache.
    get_nodes(fleet)
    plan(fleet)
    plans, gets = interleave(ours(partial(plan, fleet), 2 * runs), (partial(get_nodes, fleet), 2 * runs))
    # kubectl takes minutes where the rest take seconds.
    slow_runs = math.ceil(runs / 3)
    dry_runs, diffs = interleave(
        ours(partial(_dry_run, fleet), slow_runs), (partial(_kubectl_diff, fleet), slow_runs)
    )
    fleet.assert_untouched()
    size = fleet.size
    return [
        Row("`plan`", size, seconds(plans), _GET_NODES, seconds(gets), 1.5, shows_growth=True),
        Row("`plan`", size, seconds(plans), DIFF, seconds(diffs), 1 / 25),
        Row("`apply --dry-run`", size, seconds(dry_runs), DIFF, seconds(diffs)),
        Row("`plan`, peak memory", size, megabytes(plans), DIFF, megabytes(diffs), shows_growth=True),
    ]


@group("reads", On.LARGE_WITH_PODS)
def measure_reads_with_pods(fleet, runs):
    plans, gets = interleave(ours(partial(plan, fleet), runs), (partial(get_nodes, fleet), runs))
    return [Row("`plan`", fleet.size, seconds(plans), _GET_NODES, seconds(gets))]


@group("writes", On.LARGE, On.SMALL)
def measure_writes(fleet, runs):
    patches, runs = [fleet.labelling(number) for number in range(fleet.count)], math.ceil(2 * runs / 3)
    applies, floors, theirs = interleave(
        ours(partial(apply, fleet), runs),
        (lambda: _checked_and_undone(fleet, fleet.send(patches)), runs),
        (partial(kubectl_apply, fleet), math.ceil(runs / 2)),
    )
    size = fleet.size
    return [
        Row("`apply`", size, seconds(applies), "bare merge patches", seconds(floors), 1.15),
        Row("`apply`", size, seconds(applies), APPLY, seconds(theirs), 0.5, shows_growth=True),
        Row("`apply`, peak memory", size, megabytes(applies), APPLY, megabytes(theirs), shows_growth=True),
    ]


def plan(fleet, inventory=None, changes=None):
    run = fleet.home.nodeplan("plan", inventory or fleet.inventory, exit_code=1)
    _assert_lines(run, rf"^\[\+\] node-\d+: {PREFIX}/", changes or 3 * fleet.count)
    assert "No pod is hurt" in run.output, f"the impact was not checked:\n{run.output[-500:]}"
    return run


def apply(fleet):
    return _checked_and_undone(fleet, fleet.home.nodeplan("apply", fleet.inventory, "--yes"))


def kubectl_apply(fleet):
    return _checked_and_undone(fleet, fleet.home.kubectl("apply", "--server-side", "-f", _manifests(fleet)))


def get_pods(fleet):
    run = fleet.home.kubectl("get", "pods", "-A")
    _assert_lines(run, r"^team-\d ", fleet.pods)
    return run


def get_nodes(fleet):
    run = fleet.home.kubectl("get", "nodes")
    _assert_lines(run, r"^node-\d+ ", fleet.count)
    return run


def _dry_run(fleet):
    run = fleet.home.nodeplan("apply", fleet.inventory, "--dry-run")
    assert f"{3 * fleet.count:,} node changes accepted" in run.output, run.output[-500:]
    return run


def _kubectl_diff(fleet):
    run = fleet.home.kubectl("diff", "--server-side", "-f", _manifests(fleet), exit_code=1)
    _assert_lines(run, rf"^\+ +{PREFIX}/", 3 * fleet.count)
    return run


def _checked_and_undone(fleet, run):
    fleet.assert_labelled()
    fleet.reset()
    return run


def _manifests(fleet):
    nodes = [
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": new_labels(number)}}
        for number, name in enumerate(fleet.names)
    ]
    return fleet.home.write("nodes.yaml", dump_yaml_documents(nodes))


def _assert_lines(run, pattern, wanted):
    found = len(re.findall(pattern, run.output, re.MULTILINE))
    assert found == wanted, f"{found} lines match {pattern}, not {wanted}:\n{run.output[-500:]}"
