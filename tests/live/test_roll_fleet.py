"""A whole roll under the real scheduler and controllers: undisturbed, and killed at each of its steps."""

import json
import re
import signal
from collections import Counter
from contextlib import closing

from tests.support.commands import installed, start_nodeplan
from tests.support.fault_proxy import FaultProxy
from tests.support.onlooker import Onlooker
from tests.support.rolling import RECORD, ZONE, Witness, add_fleet, expire_lease, traces
from tests.support.waiting import wait_until
from tests.support.workloads import pods_in

FLAGS = "--max-unavailable", 4, "--surge", "--wait", "ready"
AFTER_THE_COMMAND = "returning", "opening", "done"
IN_THE_COMMAND = "the command has done its work, and has yet to end"

# The others are writes, by method, path and body. The roll is killed once the server has stored it.
STEPS = [
    r"POST \S+/configmaps",
    r"POST \S+/leases",
    r"PATCH \S+/leases.*acquireTime",
    r"PATCH \S+/configmaps.*draining",
    r'PATCH /api/v1/nodes.*"unschedulable": ?true',
    r"PATCH \S+/deployments.*from-1",
    r"POST \S+/single-\S+/eviction",
    r'PATCH \S+/deployments.*"nodeplan-surge": ?null',
    r"PATCH \S+/configmaps.*running",
    IN_THE_COMMAND,
    r"PATCH \S+/configmaps.*returning",
    r"PATCH \S+/configmaps.*opening",
    r'PATCH /api/v1/nodes.*"unschedulable": ?null',
    r"PATCH \S+/configmaps.*done",
    r"DELETE \S+/leases",
]


def assert_unharmed(cluster, onlooker, least):
    assert all(onlooker.fewest[app] >= count for app, count in least.items()), onlooker.fewest
    assert not traces(cluster)
    pods = cluster.kubelets.settle()
    assert Counter(pod["metadata"]["labels"]["app"] for pod in pods) == {"web": 12, "api": 6, "single": 1}


def test_twelve_nodes_are_rolled_in_fewer_waves_and_no_service_suffers(busy_cluster, program, tmp_path):
    least, witness = add_fleet(busy_cluster), Witness(busy_cluster, tmp_path, program("kubectl"))
    busy_cluster.kubelets.start_delay = 0.3
    roll = "roll", "-l", "pool=web", *FLAGS, "-o", "json", "--kubeconfig", busy_cluster.kubeconfig
    planned = installed(*roll, "--dry-run")
    assert (planned.code, busy_cluster.writes()) == (0, [])
    with Onlooker(busy_cluster) as onlooker:
        ran = installed(*roll, "--yes", "--run", witness.command)
    assert (ran.code, ran.json["finished"]) == (0, True), ran.err
    nodes, waves = busy_cluster.nodes(), [wave["nodes"] for wave in ran.json["waves"]]
    assert sorted(witness.nodes) == sorted(nodes)
    assert len(waves) < 12
    assert waves[0] == planned.json["waves"][0]["nodes"]
    assert all(len({nodes[name]["metadata"]["labels"][ZONE] for name in wave}) == 1 for wave in waves)
    assert_unharmed(busy_cluster, onlooker, least)


def test_a_roll_that_is_killed_at_each_step_is_resumed_from_an_empty_state_folder(
    busy_cluster, program, tmp_path
):
    least, witness = add_fleet(busy_cluster), Witness(busy_cluster, tmp_path, program("kubectl"))
    busy_cluster.kubelets.start_delay = 0.3
    first = next(
        it["spec"]["nodeName"] for it in pods_in(busy_cluster) if it["metadata"]["labels"]["app"] == "single"
    )
    arguments = first, *busy_cluster.nodes(), *FLAGS

    def kill_at_the_step(exchange):
        if not re.search(step, f"{exchange.command} {exchange.path} {exchange.seen.body.decode()}"):
            return exchange.forward()
        with closing(exchange.send_upstream()) as upstream:
            reply = upstream.getresponse()
            if reply.status >= 300:
                return exchange.reply(reply.status, reply.read())
        process.kill()
        return exchange.hang_up()

    serviced, finished, held = 0, set(), tmp_path / "held"
    hold = f"; : > {held}; while kill -0 $PPID; do sleep 0.1; done"
    with FaultProxy(busy_cluster) as proxy, Onlooker(busy_cluster) as onlooker:
        proxy.on("*", "", kill_at_the_step, times=None)
        for number, step in enumerate(STEPS):
            command = witness.command + hold * (step is IN_THE_COMMAND)
            common = "--yes", "--run", command, "--kubeconfig", proxy.kubeconfig
            env = {"HOME": tmp_path / str(number), "PATH": "/usr/bin:/bin"}
            with start_nodeplan("roll", *arguments, *common, env=env) as process:
                if step is IN_THE_COMMAND:
                    wait_until(lambda: held.exists() or process.poll() is not None, "a command", 300)
                    process.kill()
                _, err = process.communicate(timeout=300)
            assert process.returncode == -signal.SIGKILL, f"{step}\n{err}"
            wait_until(lambda: not witness.is_busy, "the commands that outlive a kill")
            assert finished.isdisjoint(witness.nodes[serviced:]), step
            record = json.loads(busy_cluster.request("GET", RECORD)["data"]["roll.json"])
            serviced = len(witness.nodes)
            finished = {it["name"] for it in record["nodes"] if it.get("step") in AFTER_THE_COMMAND}
            assert finished <= set(witness.nodes)
            expire_lease(busy_cluster)
            arguments = ("--resume",)
        ran = installed("roll", "--resume", *common[:-1], busy_cluster.kubeconfig)
    assert (ran.code, len(witness.nodes)) == (0, serviced), ran.err
    assert record["wave"] < 12
    counts = Counter(witness.nodes)
    assert counts.keys() == busy_cluster.nodes().keys()
    assert 1 <= sum(count > 1 for count in counts.values()) <= 4, "the nodes of one wave were cut off"
    assert_unharmed(busy_cluster, onlooker, least)
