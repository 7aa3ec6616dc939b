"""How many nodes `shrink` frees on seeded fleets, beside two simpler rules. docs/shrink.md has the method."""

import random
from bisect import bisect_left

from nodeplan.scheduling.capacity.shrink import Shrinker, Survive
from nodeplan.scheduling.simulator.room import Verdict
from nodeplan.scheduling.simulator.scenario import Loss, Scenario
from nodeplan.scheduling.simulator.simulation import Simulation
from tests.benchmarks.groups import On, group
from tests.benchmarks.results import Figure, Row
from tests.scheduling.clusters import HOST, node, pod, state_of
from tests.support.workloads import pod_affinity

NODE_MILLICORES = 8000


def equal_fleet(seed, sizes):
    """30 to 200 nodes, 40% to 55% requested, with a fifth of the workloads under anti-affinity.

    Gives its state, and how many nodes cpu alone would let go.
    """
    dice = random.Random(seed)
    count = dice.randint(30, 200)
    free = dict.fromkeys((f"n{number}" for number in range(count)), NODE_MILLICORES)
    objects = [node(name, "8", zone="abc"[number % 3], memory="64Gi") for number, name in enumerate(free)]
    wanted, used, serial = dice.uniform(0.40, 0.55) * count * NODE_MILLICORES, 0, 0
    while used < wanted:
        serial += 1
        app, size, is_apart = f"app{serial}", dice.choice(sizes), serial % 5 == 0
        rules, taken = {"pod_rules": pod_affinity(apart=[(app, HOST)])} if is_apart else {}, set()
        for replica in range(dice.randint(2, 8)):
            names = [name for name in free if free[name] >= size and not (is_apart and name in taken)]
            # The scheduler prefers empty nodes, and pods that come and go leave them uneven.
            name = max(dice.sample(names, min(len(names), 2)), key=free.__getitem__)
            free[name], used = free[name] - size, used + size
            taken.add(name)
            objects.append(pod(f"{app}-{replica}", name, f"{size}m", **rules))
    return state_of(*objects), count - -(-used // NODE_MILLICORES)


def _requested(simulation, name):
    return simulation.occupancy.scored[0, simulation.occupancy.nodes.positions[name]]


def by_shrink(state):
    *_, final = Shrinker(state, state.nodes, Survive.NONE).improvements()
    return len(final.remove)


def by_bisection(state):
    """The most of the least loaded nodes whose drain fits."""
    simulation = Simulation.of(state)
    order = sorted(state.nodes, key=lambda name: _requested(simulation, name))

    def is_too_many(count):
        return (
            simulation.run(Scenario.losing(order[:count]), stops_at_first_miss=True).verdict
            is not Verdict.FITS
        )

    return bisect_left(range(1, len(order)), True, key=is_too_many)


def by_cluster_autoscaler(state):
    """Its documented default: one by one, a node that is under half requested goes if its pods fit."""
    simulation, gone = Simulation.of(state), 0
    for name in sorted(state.nodes, key=lambda name: _requested(simulation, name)):
        if _requested(simulation, name) < NODE_MILLICORES / 2:
            outcome = simulation.run(Scenario.losing([name]), stops_at_first_miss=True)
            if outcome.verdict is Verdict.FITS:
                simulation = simulation.after(outcome).after(Scenario.losing([name], Loss.REMOVED))
                gone += 1
    return gone


@group("shrink", On.NO_FLEET)
def measure_share(bench, runs):
    rows = []
    for sizes in ([100, 250, 500, 1000], [100, 250, 500, 1000, 2000]):
        fleets = [equal_fleet(seed, sizes) for seed in range(bench.scaled(3, 1))]
        ours, *baselines = (
            Figure([100 * freed(state) / most for state, most in fleets], "%")
            for freed in (by_shrink, by_cluster_autoscaler, by_bisection)
        )
        work = "`shrink --survive none`, share of what cpu alone allows"
        size = f"30 to 200 nodes of 8 cpu, pods up to {max(sizes) // 1000} cpu"
        peers = "Cluster Autoscaler's rule", "Bisection of the least loaded"
        rows += [Row(work, size, ours, *peer, least=90) for peer in zip(peers, baselines, strict=True)]
    return rows
