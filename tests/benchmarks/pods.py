"""The impact of a plan, and what pods in the cluster cost `plan` and the app."""

import asyncio
import time
from functools import partial

from nodeplan.backend.mock.backend import MockBackend
from nodeplan.cluster.state import read_state
from nodeplan.scheduling.assessment import assess
from tests.benchmarks import app, commands, scale
from tests.benchmarks.processes import interleave
from tests.benchmarks.results import Figure, Row, megabytes, seconds
from tests.support.workloads import path_of, pod_object

PODS_A_NODE = 3
_REPLICAS = 50
_HARMLESS = "a label that nothing selects"


def measure_impact(runs):
    nodes = {node.name: node for node in scale.fleet()}
    workloads = asyncio.run(read_state(MockBackend(scale.workload_objects()), nodes))

    def judge(title):
        changed = {name: scale.PLANS[title](node) for name, node in nodes.items()}
        started = time.perf_counter()
        impact = assess(workloads, changed)
        elapsed = time.perf_counter() - started
        assert len(impact.pods) == (0 if title == _HARMLESS else len(workloads.pods)), impact.summary
        return elapsed

    size = f"{len(workloads.pods):,} pods, {len(nodes):,} nodes"
    timings = interleave(*((partial(judge, title), runs) for title in scale.PLANS))
    return [
        Row(f"Impact: every node gets {title}", size, Figure(samples), most=2)
        for title, samples in zip(scale.PLANS, timings, strict=True)
    ]


def measure(fleet, runs):
    """It leaves the pods in the cluster, so it comes last."""
    count = PODS_A_NODE * fleet.count
    pods = (_pod(number, fleet.names[number % fleet.count]) for number in range(count))
    assert len(fleet.send(("POST", path_of(pod, named=False), pod) for pod in pods).output) == count
    plans, gets = interleave(
        (partial(commands.plan, fleet), runs), (partial(commands.get_nodes, fleet), runs)
    )
    assert all("No pod is hurt" in run.output for run in plans), "the impact was not judged"
    ours, k9s = interleave(*((partial(app.launch, it, fleet), runs) for it in (app.our_app, app.k9s_app)))
    size = f"{fleet.size}, {count:,} pods"
    return [
        Row("With pods: `plan`", size, seconds(plans), "`kubectl get nodes`", seconds(gets), 2.5),
        Row("With pods: launch to the first live rows", size, seconds(ours), "k9s", seconds(k9s), 0.3),
        Row("With pods: launch to fully loaded", size, app.loaded(ours), "k9s", app.loaded(k9s)),
        Row("With pods: app, peak memory", size, megabytes(ours), "k9s", megabytes(k9s), 0.4),
    ]


def _pod(number, node):
    name = f"app-{number // _REPLICAS}"
    return pod_object(
        f"{name}-{number}",
        node,
        owner=f"Deployment/{name}",
        labels={"app": name},
        affinity=[f"kubernetes.io/os=linux,avoid!={name}"],
    )
