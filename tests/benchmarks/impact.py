"""The impact of a plan on 150,000 pods, once they are read."""

import asyncio
import time
from functools import partial

from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.cluster.state import read_state
from nodeplan.scheduling.analysis.assessment import assess
from tests.benchmarks import scale
from tests.benchmarks.groups import On, group
from tests.benchmarks.processes import interleave
from tests.benchmarks.results import Figure, Row

_HARMLESS = "a label that nothing selects"


@group("impact", On.NO_FLEET)
def measure_impact(_, runs):
    nodes = {node.name: node for node in scale.fleet()}
    workloads = asyncio.run(read_state(MockBackend(scale.workload_objects()), nodes))

    def check(title):
        changed = {name: scale.PLANS[title](node) for name, node in nodes.items()}
        started = time.perf_counter()
        impact = assess(workloads, changed)
        elapsed = time.perf_counter() - started
        assert len(impact.pods) == (0 if title == _HARMLESS else len(workloads.pods)), impact.summary
        return elapsed

    size = f"{len(workloads.pods):,} pods, {len(nodes):,} nodes"
    timings = interleave(*((partial(check, title), runs) for title in scale.PLANS))
    return [
        Row(f"Impact: every node gets {title}", size, Figure(samples), most=2)
        for title, samples in zip(scale.PLANS, timings, strict=True)
    ]
