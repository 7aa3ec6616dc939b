"""A real API server full of nodes, which every measurement finds in the same state."""

import itertools
import json
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from unittest import mock

from tests.benchmarks.etcd import Etcd
from tests.benchmarks.nodes import PREFIX, inventory, kubelet_node, new_labels, node_names
from tests.benchmarks.processes import RELAY, SENDER, Home
from tests.benchmarks.workloads import add_workloads, restarted
from tests.support.control_plane import ControlPlane, free_port
from tests.support.waiting import wait_until

NODES_A_SECOND, PODS_A_SECOND = 50, 200
_PODS_AT_ONCE = 10
_LONGEST_CHURN_SECONDS = 400


@contextmanager
def loaded_fleet(folder, count, all_ready=False):
    with ControlPlane(folder / "server", audit=False) as server:
        yield Fleet(server, Home(folder / "home", server.kubeconfig), count, all_ready)


class Fleet:
    """Run programs with `home`. `inventory` gives each node three labels that it does not have yet."""

    def __init__(self, server, home, count, all_ready):
        self.server = server
        self.home = home
        self.count, self.pods = count, 0
        self.names = node_names(count)
        self.inventory = home.write("inventory/cluster.yaml", inventory(self.names))
        nodes = (kubelet_node(number, name, all_ready=all_ready) for number, name in enumerate(self.names))
        self.send(("POST", "/api/v1/nodes", node) for node in nodes)
        self._etcd = Etcd(server)
        self._as_created = self._etcd.read("minions/")

    @property
    def size(self):
        return f"{self.count:,} nodes" + (f", {self.pods:,} pods" if self.pods else "")

    def add_pods(self, a_node):
        self._pods = add_workloads(self.server, self._etcd, self.names, a_node)
        self.pods = len(self._pods)

    @contextmanager
    def behind_a_relay(self):
        """Meanwhile, what `home` runs is far from the server."""
        port = free_port()
        kubeconfig = self.server.kubeconfig_for("product", f"https://127.0.0.1:{port}")
        command = [*RELAY, str(port), str(self.server.port)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as relay:
            try:
                assert relay.stdout.readline(), "the relay did not start"
                with mock.patch.dict(self.home.environment, KUBECONFIG=str(kubeconfig)):
                    yield
            finally:
                relay.kill()

    def send(self, requests):
        """Each is (method, path, body)."""
        return self.home.run(*self._sender(requests))

    def labelling(self, number):
        return self._patch(self.names[number], labels=new_labels(number))

    def assert_labelled(self):
        wanted = {name: new_labels(number) for number, name in enumerate(self.names)}
        assert {it["name"]: _ours(it["labels"]) for it in self._metadata()} == wanted, "labels are missing"

    def assert_untouched(self):
        assert self._etcd.read("minions/") == self._as_created, "a node was written to"

    def reset(self):
        """The nodes are as they were created."""
        self._etcd.write(self._as_created, "/api/v1/nodes")

    @contextmanager
    def changing(self):
        """Meanwhile, nodes in a random order come into sync and drift again, and any pods restart.

        Gives a dict that afterwards holds the rates that the server kept up with.
        """
        order = random.Random(1).sample(range(self.count), self.count)
        there = [self.labelling(number) for number in order]
        back = [self._patch(self.names[it], labels=dict.fromkeys(new_labels(it))) for it in order]
        rates = {}
        with ExitStack() as senders:
            senders.enter_context(self._patching_nodes(itertools.cycle(there + back), rates))
            if self.pods:
                senders.enter_context(self._restarting_pods(rates))
            yield rates
        self.reset()

    @contextmanager
    def _restarting_pods(self, reached):
        """Through etcd: as requests, they would take most of a core from the programs that are measured."""
        pods, stop = itertools.cycle(random.Random(1).sample(self._pods, self.pods)), threading.Event()

        def restart():
            started, count = time.monotonic(), 0
            while not stop.wait(started + count / PODS_A_SECOND - time.monotonic()):
                batch = itertools.islice(pods, _PODS_AT_ONCE)
                self._etcd.put((key, restarted(pod, 1 + count // self.pods)) for key, pod in batch)
                count += _PODS_AT_ONCE
            return count / (time.monotonic() - started)

        with ThreadPoolExecutor(1) as thread:
            rate = thread.submit(restart)
            try:
                yield
            finally:
                stop.set()
        reached["pods"] = rate.result()

    @contextmanager
    def _patching_nodes(self, requests, reached):
        rate = NODES_A_SECOND
        command = self._sender(itertools.islice(requests, rate * _LONGEST_CHURN_SECONDS))
        dots = self.home.folder / "dots"
        with dots.open("wb") as output, subprocess.Popen([*command, str(rate)], stdout=output) as sender:
            try:
                before = wait_until(lambda: dots.stat().st_size, "the first change")
                started = time.monotonic()
                yield
                assert sender.poll() is None, "the nodes stopped changing"
                reached["nodes"] = (dots.stat().st_size - before) / (time.monotonic() - started)
            finally:
                sender.kill()

    def _sender(self, requests):
        lines = "".join(f"{method} {path} {json.dumps(body)}\n" for method, path, body in requests)
        return [*SENDER, self.server.kubeconfig, self.home.write("requests", lines)]

    def _patch(self, name, **metadata):
        return "PATCH", f"/api/v1/nodes/{name}", {"metadata": metadata}

    def _metadata(self):
        return [node["metadata"] for node in self.server.nodes().values()]


def _ours(values):
    return {key: value for key, value in values.items() if key.startswith(f"{PREFIX}/")}
