"""A large cluster with spread, anti-affinity and priorities, read page by page with no server.

As a program, it takes the number of nodes, and prints the seconds that one drain's impact takes.
"""

import itertools
import random
import sys
import time

import msgspec

from nodeplan.cluster.listing import PAGE_SIZE
from nodeplan.cluster.pods import POD_KIND
from nodeplan.cluster.state import KINDS, ClusterState
from nodeplan.kube.node import Node
from nodeplan.kube.resources import PODS
from nodeplan.scheduling.analysis.assessment import assess
from tests.support.objects import node_object
from tests.support.workloads import container, pod_affinity, pod_object, spread

PODS_A_NODE, REPLICAS = 30, 30
ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"


def crowded_state(node_count, spare_millicores=(0, 0, 200, 400, 800)):
    """Each node has one of the spare amounts free, which by default is 2% of the cluster's cpu."""
    dice, used, pods = random.Random(1), [0] * node_count, {}
    objects = _pods(dice, used)
    while page := list(itertools.islice(objects, PAGE_SIZE)):
        pods |= POD_KIND.read_page(msgspec.json.encode({"metadata": {}, "items": page}))[1]
    nodes = {}
    for number, held in enumerate(used):
        name = f"node-{number}"
        content = node_object(name, {HOST: name, ZONE: "abc"[number % 3]})
        content["status"]["allocatable"] |= {"cpu": f"{held + dice.choice(spare_millicores)}m", "pods": "110"}
        nodes[name] = msgspec.convert(content, Node)
    return ClusterState(nodes, {resource: {} for resource in KINDS} | {PODS: pods})


def _pods(dice, used):
    for number in range(len(used) * PODS_A_NODE // REPLICAS):
        app, milli = f"app-{number}", dice.choice([100, 250, 500, 750])
        rules = [
            {},
            {},
            {"priority": 1000},
            {"topologySpreadConstraints": [spread(app, ZONE, 2)]},
            {"pod_rules": pod_affinity(apart=[(app, HOST)])},
        ]
        spec = dice.choice(rules) | {"containers": [container(cpu=f"{milli}m", memory=f"{2 * milli}Mi")]}
        for replica in range(REPLICAS):
            node = (number + 7 * replica) % len(used)
            used[node] += milli
            pod = pod_object(
                f"{app}-{replica}", f"node-{node}", owner=f"Deployment/{app}", labels={"app": app}, **spec
            )
            pod["metadata"]["uid"] = f"{number:018}{replica:018}"
            yield pod


if __name__ == "__main__":
    state = crowded_state(int(sys.argv[1]))
    node = state.nodes["node-0"]
    cordoned = msgspec.structs.replace(node, spec=msgspec.structs.replace(node.spec, unschedulable=True))
    started = time.process_time()
    room = assess(state, {node.name: cordoned}, [pod.uid for pod in state.pods_on(node.name)]).room
    print(time.process_time() - started)
    assert room.moving == PODS_A_NODE, room
