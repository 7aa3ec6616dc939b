"""`roll`: planning its waves, and running one beside a loop around `kubectl drain`."""

import json
import shlex
from functools import partial

from tests.benchmarks import commands
from tests.benchmarks.groups import On, group
from tests.benchmarks.processes import Home, interleave, ours
from tests.benchmarks.results import Row, seconds
from tests.support.control_plane import ControlPlane
from tests.support.kubelets import Kubelets
from tests.support.programs import find_program
from tests.support.rolling import add_fleet

NODES, COMMAND, POD_SECONDS = 12, "sleep 3", 1
_LOOP = """
for node in {names}; do
  {kubectl} drain "$node" --ignore-daemonsets
  {command}
  {kubectl} wait --for=condition=Ready "node/$node"
  {kubectl} uncordon "$node"
done
"""


@group("roll", On.BUSY)
def measure_planning(fleet, runs):
    def planning(most):
        def plan():
            flags = "--max-unavailable", most, "--surge", "--force", "--delete-emptydir-data", "--dry-run"
            run = fleet.home.nodeplan("roll", *fleet.names, *flags, "-o", "json")
            assert sorted(name for it in json.loads(run.output)["waves"] for name in it["nodes"]) == sorted(
                fleet.names
            )
            return run

        return ours(plan, runs)

    one, tenth, theirs = interleave(planning("1"), planning("10%"), (partial(commands.get_pods, fleet), runs))
    return [
        Row(
            f"`roll --dry-run --max-unavailable {most}`",
            fleet.size,
            seconds(timed),
            "`kubectl get pods -A`",
            seconds(theirs),
            **target,
        )
        for most, timed, target in (("1", one, {"most_ratio": 0.6}), ("10%", tenth, {"most": 30}))
    ]


@group("roll", On.NO_FLEET)
def measure_rolling(bench, runs):
    with ControlPlane(bench.folder / "server", audit=False) as server:
        server.start_controllers()
        home = Home(bench.folder / "home", server.kubeconfig)

        def on_a_fresh_fleet(work):
            def measure():
                server.empty()
                with Kubelets(server) as server.kubelets:
                    add_fleet(server, NODES)
                    server.kubelets.start_delay = server.kubelets.stop_delay = POD_SECONDS
                    return work()

            return measure, 1

        def roll():
            return home.nodeplan(
                "roll",
                "-l",
                "pool=web",
                "--max-unavailable",
                "4",
                "--surge",
                "--wait",
                "ready",
                "--run",
                COMMAND,
                "--yes",
            )

        def loop():
            kubectl = shlex.quote(str(find_program("kubectl")))
            return home.run(
                "/bin/sh",
                "-ec",
                _LOOP.format(names=" ".join(server.nodes()), kubectl=kubectl, command=COMMAND),
            )

        rolled, looped = interleave(on_a_fresh_fleet(roll), on_a_fresh_fleet(loop))
    work = f"`roll --max-unavailable 4 --surge --wait ready --run '{COMMAND}'`"
    size = f"{NODES} nodes in 3 zones, 2 budgets; pods start and stop in {POD_SECONDS} s"
    return [Row(work, size, seconds(rolled), "A loop around `kubectl drain`", seconds(looped), 0.5)]
