"""How the cost of a dump grows with its size."""

import json
from functools import partial

from tests.benchmarks.groups import On, group
from tests.benchmarks.processes import Home, interleave
from tests.benchmarks.results import Row, seconds
from tests.support.objects import node_object
from tests.support.workloads import budget_object, container, deployment_object, pod_object

ZONE, PODS_A_NODE, REPLICAS = "topology.kubernetes.io/zone", 30, 10


def dump_of(node_count):
    """Three zones, a third full, with a budget for each Deployment."""
    items = [node_object(f"node-{number}", {ZONE: "abc"[number % 3]}) for number in range(node_count)]
    for number in range(node_count * PODS_A_NODE // REPLICAS):
        app, spec = f"app-{number}", {"containers": [container(cpu="40m")]}
        items.append(deployment_object(app, REPLICAS, **spec))
        items.append(budget_object(app, {"app": app}, allowed=REPLICAS))
        for replica in range(REPLICAS):
            node = f"node-{(number * REPLICAS + replica) % node_count}"
            items.append(
                pod_object(f"{app}-{replica}", node, owner=f"Deployment/{app}", labels={"app": app}, **spec)
            )
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})


@group("dumps", On.NO_FLEET)
def measure_drain_of_a_dump(bench, runs):
    small, home = bench.scaled(100, 9), Home(bench.folder)

    def drain(nodes):
        file = bench.folder / f"dump-{nodes}.json"
        file.write_text(dump_of(nodes))
        return partial(home.nodeplan, "drain", "-l", f"{ZONE}=a", "--dry-run", "--mock", str(file))

    large, little = interleave((drain(10 * small), runs), (drain(small), runs))
    size = f"{10 * small:,} nodes, {10 * small * PODS_A_NODE:,} pods"
    work = "`drain --dry-run --mock` of one zone"
    return [Row(work, size, seconds(large), "The same at a tenth of the size", seconds(little), 12)]
