"""`plan` and `apply` beside kubectl and bare patches."""

import math
import re
from functools import partial

from nodeplan.files.yaml_writer import dump_yaml_documents
from tests.benchmarks.nodes import PREFIX, new_labels
from tests.benchmarks.processes import interleave
from tests.benchmarks.results import Row, megabytes, seconds

_DIFF, _APPLY = "`kubectl diff --server-side`", "`kubectl apply --server-side`"


def measure(fleet, runs):
    file = fleet.home.write("nodes.yaml", dump_yaml_documents(_node_manifests(fleet)))
    # Not timed: they fill kubectl's discovery cache and Python's bytecode cache.
    get_nodes(fleet)
    plan(fleet)
    # kubectl takes minutes where the rest take seconds.
    slow_runs = math.ceil(runs / 3)
    plans, gets = interleave((partial(plan, fleet), 2 * runs), (partial(get_nodes, fleet), 2 * runs))
    dry_runs, diffs = interleave(
        (partial(_dry_run, fleet), slow_runs), (partial(_kubectl_diff, fleet, file), slow_runs)
    )
    fleet.assert_untouched()
    applies, floors, kubectl_applies = interleave(
        (_writing(fleet, fleet.home.nodeplan, "apply", fleet.inventory, "--yes"), runs),
        (_writing(fleet, fleet.send, [fleet.labelling(number) for number in range(fleet.count)]), runs),
        (_writing(fleet, fleet.home.kubectl, "apply", "--server-side", "-f", file), slow_runs),
    )
    size = fleet.size
    return [
        Row("`plan`", size, seconds(plans), _DIFF, seconds(diffs), 1 / 25, shows_growth=True),
        Row("`plan`", size, seconds(plans), "`kubectl get nodes`", seconds(gets), 2.5),
        Row("`apply --dry-run`", size, seconds(dry_runs), _DIFF, seconds(diffs)),
        Row("`apply`", size, seconds(applies), _APPLY, seconds(kubectl_applies), 1 / 2, shows_growth=True),
        Row("`apply`", size, seconds(applies), "bare merge patches", seconds(floors), 1.35),
        Row("`plan`, peak memory", size, megabytes(plans), _DIFF, megabytes(diffs), shows_growth=True),
        Row(
            "`apply`, peak memory",
            size,
            megabytes(applies),
            _APPLY,
            megabytes(kubectl_applies),
            shows_growth=True,
        ),
    ]


def plan(fleet):
    run = fleet.home.nodeplan("plan", fleet.inventory, exit_code=1)
    _assert_lines(run, rf"^\[\+\] node-\d+: {PREFIX}/", 3 * fleet.count)
    return run


def get_nodes(fleet):
    run = fleet.home.kubectl("get", "nodes")
    _assert_lines(run, r"^node-\d+ ", fleet.count)
    return run


def _dry_run(fleet):
    run = fleet.home.nodeplan("apply", fleet.inventory, "--dry-run")
    assert f"{3 * fleet.count:,} node changes accepted" in run.output, run.output[-500:]
    return run


def _kubectl_diff(fleet, file):
    run = fleet.home.kubectl("diff", "--server-side", "-f", file, exit_code=1)
    _assert_lines(run, rf"^\+ +{PREFIX}/", 3 * fleet.count)
    return run


def _writing(fleet, write, *arguments):
    def measure_and_reset():
        run = write(*arguments)
        fleet.assert_labelled()
        fleet.reset()
        return run

    return measure_and_reset


def _node_manifests(fleet):
    return [
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": new_labels(number)}}
        for number, name in enumerate(fleet.names)
    ]


def _assert_lines(run, pattern, wanted):
    found = len(re.findall(pattern, run.output, re.MULTILINE))
    assert found == wanted, f"{found} lines match {pattern}, not {wanted}:\n{run.output[-500:]}"
