"""Everyday work from a laptop behind a VPN."""

import math
from functools import partial

from tests.benchmarks import app, commands
from tests.benchmarks.groups import On, group
from tests.benchmarks.nodes import inventory
from tests.benchmarks.processes import interleave, ours
from tests.benchmarks.results import Figure, Row, seconds

_GET_PODS = "`kubectl get pods -A`"


@group("reads", On.FAR)
def measure_reads(fleet, runs):
    one = fleet.home.write("one/cluster.yaml", inventory(fleet.names[:1], labels=1))
    every = fleet.home.write("every/cluster.yaml", inventory(fleet.names, labels=1))
    # Not timed: they fill kubectl's discovery cache and Python's bytecode cache.
    commands.get_nodes(fleet)
    commands.plan(fleet, one, 1)
    ones, nodes, alls, drains, pods = interleave(
        ours(partial(commands.plan, fleet, one, 1), runs),
        (partial(commands.get_nodes, fleet), runs),
        ours(partial(commands.plan, fleet, every, fleet.count), runs),
        ours(partial(_drain, fleet), runs),
        (partial(commands.get_pods, fleet), math.ceil(runs / 3)),
    )
    size = fleet.size
    return [
        Row(
            "`plan`, one new label on one node", size, seconds(ones), "`kubectl get nodes`", seconds(nodes), 4
        ),
        Row("`plan`, a new label on every node", size, seconds(alls), _GET_PODS, seconds(pods), 0.3),
        Row("`drain --dry-run` of one node", size, seconds(drains), _GET_PODS, seconds(pods), 0.35),
    ]


@group("app", On.FAR)
def measure_app(fleet, runs):
    launches, k9s = interleave(
        ours(partial(app.first_rows, app.our_app, fleet), runs),
        (partial(app.first_rows, app.k9s_app, fleet), runs),
    )
    return [Row("The app's first rows", fleet.size, seconds(launches), "k9s", seconds(k9s), 0.5)]


@group("writes", On.FAR)
def measure_writes(fleet, runs):
    applies, theirs = interleave(
        ours(partial(commands.apply, fleet), math.ceil(runs / 3)),
        (partial(commands.kubectl_apply, fleet), math.ceil(runs / 3)),
    )
    each = partial(Figure.of, value=lambda run: 1000 * run.seconds / fleet.count, unit="ms")
    return [Row("`apply`, for each node", fleet.size, each(applies), commands.APPLY, each(theirs), 0.1)]


def _drain(fleet):
    run = fleet.home.nodeplan("drain", fleet.names[0], "--dry-run")
    assert f"{fleet.pods // fleet.count - 2} pods to evict" in run.output, run.output[-500:]
    return run
