"""A real API server full of nodes, which every measurement finds in the same state."""

import itertools
import json
import random
import subprocess
import time
from contextlib import contextmanager

from tests.benchmarks.nodes import PREFIX, inventory, kubelet_node, new_labels, node_names
from tests.benchmarks.processes import SENDER, Home
from tests.support.control_plane import ControlPlane
from tests.support.waiting import wait_until

CHANGES_A_SECOND = 50
_LONGEST_CHURN_SECONDS = 900


@contextmanager
def loaded_fleet(folder, count):
    with ControlPlane(folder / "server", audit=False) as server:
        fleet = Fleet(server, Home(folder / "home", server.kubeconfig), count)
        fleet.send(("POST", "/api/v1/nodes", kubelet_node(*each)) for each in enumerate(fleet.names))
        yield fleet


class Fleet:
    def __init__(self, server, home, count):
        self.server = server
        self.home = home
        self.count = count
        self.size = f"{count:,} nodes"
        self.names = node_names(count)
        self.inventory = home.write("inventory/cluster.yaml", inventory(self.names))

    def send(self, requests):
        """Each is (method, path, body)."""
        return self.home.run(*self._sender(requests))

    def labelling(self, number):
        return self._patch(self.names[number], labels=new_labels(number))

    def assert_labelled(self):
        wanted = {name: new_labels(number) for number, name in enumerate(self.names)}
        assert {it["name"]: _ours(it["labels"]) for it in self._metadata()} == wanted, "labels are missing"

    def assert_untouched(self):
        assert not self._undoing(), "a node was written to"

    def reset(self):
        """The server drops a manager's entry with its last field, so the nodes are as they were created."""
        self.send(self._undoing())

    @contextmanager
    def changing(self):
        """Meanwhile, nodes in a random order come into sync, and when all have, drift again."""
        order = random.Random(1).sample(range(self.count), self.count)
        there = [self.labelling(number) for number in order]
        back = [self._patch(self.names[it], labels=dict.fromkeys(new_labels(it))) for it in order]
        requests = itertools.islice(itertools.cycle(there + back), CHANGES_A_SECOND * _LONGEST_CHURN_SECONDS)
        command, dots = [*self._sender(requests), str(CHANGES_A_SECOND)], self.home.folder / "dots"
        with dots.open("wb") as output, subprocess.Popen(command, stdout=output) as sender:
            try:
                before = wait_until(lambda: dots.stat().st_size, "the first change")
                started = time.monotonic()
                yield
                rate = (dots.stat().st_size - before) / (time.monotonic() - started)
            finally:
                sender.kill()
        assert rate > 0.9 * CHANGES_A_SECOND, f"only {rate:.0f} nodes changed a second"
        self.reset()

    def _sender(self, requests):
        lines = "".join(f"{method} {path} {json.dumps(body)}\n" for method, path, body in requests)
        return [*SENDER, self.server.kubeconfig, self.home.write("requests", lines)]

    def _patch(self, name, **metadata):
        return "PATCH", f"/api/v1/nodes/{name}", {"metadata": metadata}

    def _metadata(self):
        return [node["metadata"] for node in self.server.nodes().values()]

    def _undoing(self):
        requests = []
        for metadata in self._metadata():
            added = {part: dict.fromkeys(_ours(metadata[part])) for part in ("labels", "annotations")}
            if any(added.values()):
                requests.append(self._patch(metadata["name"], **added))
        return requests


def _ours(values):
    return {key: value for key, value in values.items() if key.startswith(f"{PREFIX}/")}
