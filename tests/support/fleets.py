"""Seeded fleets of equal nodes, for the searches of `shrink`."""

import random

from tests.scheduling.clusters import HOST, node, pod
from tests.support.workloads import pod_affinity

NODE_MILLICORES = 8000


def equal_fleet(seed, count=None):
    """30 to 200 nodes, 40% to 55% requested, with a fifth of the workloads under anti-affinity.

    Gives the objects, and how many nodes cpu alone would let go.
    """
    dice = random.Random(seed)
    count = count or dice.randint(30, 200)
    free = dict.fromkeys((f"n{number}" for number in range(count)), NODE_MILLICORES)
    objects = [node(name, "8", zone="abc"[number % 3], memory="64Gi") for number, name in enumerate(free)]
    wanted, used, serial = dice.uniform(0.40, 0.55) * count * NODE_MILLICORES, 0, 0
    while used < wanted:
        serial += 1
        app, size, is_apart = f"app{serial}", dice.choice([100, 250, 500, 1000]), serial % 5 == 0
        rules, taken = {"pod_rules": pod_affinity(apart=[(app, HOST)])} if is_apart else {}, set()
        for replica in range(dice.randint(2, 8)):
            names = [name for name in free if free[name] >= size and not (is_apart and name in taken)]
            # The scheduler prefers empty nodes, and pods that come and go leave them uneven.
            name = max(dice.sample(names, min(len(names), 2)), key=free.__getitem__)
            free[name], used = free[name] - size, used + size
            taken.add(name)
            objects.append(pod(f"{app}-{replica}", name, f"{size}m", **rules))
    return objects, count - -(-used // NODE_MILLICORES)
