"""`whatif`, and the simulation behind it."""

import json
import sys
import time
from functools import partial
from pathlib import Path

from nodeplan.kube.topology import groups
from nodeplan.scheduling.analysis.whatif import WhatIf
from nodeplan.scheduling.simulator.scenario import Loss
from tests.benchmarks import commands
from tests.benchmarks.crowded_fleet import PODS_A_NODE, crowded_state
from tests.benchmarks.groups import On, group
from tests.benchmarks.processes import Home, interleave, ours
from tests.benchmarks.results import Figure, Row, megabytes, seconds


@group("room", On.BUSY)
def measure_each_node(fleet, runs):
    def each_node():
        run = fleet.home.nodeplan("whatif", "--each", "node", "-o", "json")
        assert len(json.loads(run.output)["scenarios"]) == fleet.count
        return run

    def check():
        run = fleet.home.nodeplan("check", "-o", "json")
        assert json.loads(run.output)["tried"]["node_failure"] == fleet.count
        return run

    def shrink():
        run = fleet.home.nodeplan("shrink", "-o", "json")
        assert json.loads(run.output)["complete"] and json.loads(run.output)["remove"]
        return run

    *found, theirs = interleave(
        ours(each_node, runs), (check, runs), (shrink, runs), (partial(commands.get_pods, fleet), runs)
    )
    works = zip(("`whatif --each node`", "`check`", "`shrink`"), found, (3, 1, 3), strict=True)
    return [
        *(
            Row(work, fleet.size, seconds(own), "`kubectl get pods -A`", seconds(theirs), most)
            for work, own, most in works
        ),
        Row("`shrink`, peak memory", fleet.size, megabytes(found[-1]), most=1000),
    ]


@group("room", On.NO_FLEET)
def measure_crowded(bench, runs):
    large, busy, home = bench.scaled(5000, 250), bench.scaled(1000, 250), Home(bench.folder)
    home.environment["PYTHONPATH"] = str(Path(__file__).parents[2])
    drains = [
        home.run(sys.executable, "-m", "tests.benchmarks.crowded_fleet", str(large)) for _ in range(runs)
    ]
    state = crowded_state(busy)

    def each_node():
        started = time.process_time()
        assert len(WhatIf(state).each(groups(state.nodes.values(), "node"), Loss.DRAINED)) == busy
        return time.process_time() - started

    def size(nodes):
        return f"{nodes:,} nodes, {nodes * PODS_A_NODE:,} pods, 98% full"

    return [
        Row(
            "A drain of one node, once read", size(large), Figure([float(it.output) for it in drains]), most=2
        ),
        Row("The same, peak memory with reading", size(large), megabytes(drains), most=1000),
        Row("Each node in turn, once read", size(busy), Figure([each_node() for _ in range(runs)])),
    ]
