"""`apply --watch` on a quiet fleet, and how soon it labels a node that joins."""

import os
import subprocess
import time
from pathlib import Path

from tests.benchmarks.groups import On, group
from tests.benchmarks.processes import Nodeplan
from tests.benchmarks.results import Figure, Row
from tests.support.objects import node_object
from tests.support.waiting import wait_until

QUIET_SECONDS = 20
JOINING = """
cluster: bench
label_prefix: watch.example
profiles:
  joining: {labels: {tier: new}, taints: ["dedicated=new:NoSchedule"]}
  rest: {}
pools:
  - {name: joining, selector: joining, profile: joining}
  - {name: rest, selector: "!joining", profile: rest}
"""


@group("watch", On.LARGE)
def measure(fleet, runs):
    inventory, log = fleet.home.write("watched/cluster.yaml", JOINING), fleet.home.folder / "watch.log"
    command = [Nodeplan.command, "apply", inventory, "--watch", "--yes"]
    with (
        log.open("w") as stream,
        subprocess.Popen(command, env=fleet.home.environment, stdout=stream, stderr=stream) as process,
    ):
        try:
            wait_until(lambda: "Watching" in log.read_text(), "the first list")
            before = _cpu_seconds(process.pid)
            time.sleep(QUIET_SECONDS)
            share = 100 * (_cpu_seconds(process.pid) - before) / QUIET_SECONDS
            fleet.assert_untouched()
            delays = [_join(fleet.server, f"joining-{number}") for number in range(runs)]
        finally:
            process.terminate()
    return [
        Row("`apply --watch`, quiet: share of a core", fleet.size, Figure([share], "%"), most=2),
        Row("`apply --watch`: a node joins, until it is in line", fleet.size, Figure(delays), most=2),
    ]


def _join(server, name):
    started = time.monotonic()
    server.add_nodes(node_object(name, {"joining": ""}))
    wait_until(lambda: "watch.example/tier" in server.node(name)["metadata"]["labels"], "its label")
    delay = time.monotonic() - started
    server.delete_node(name)
    return delay


def _cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
