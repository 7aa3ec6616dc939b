"""The app in tmux: beside k9s on the real server, and alone on a mock ten times the size."""

import json
import re
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from tests.benchmarks.keys import time_filter, time_move, time_sort, top_row
from tests.benchmarks.nodes import inventory, kubelet_node, node_names
from tests.benchmarks.processes import find_k9s, interleave
from tests.benchmarks.results import Figure, Row, megabytes, seconds
from tests.benchmarks.terminal import launched
from tests.support.commands import NODEPLAN

_SETTLING_SECONDS = 3
"""Longer than the 2 s between k9s's refreshes."""
_MOST_MILLISECONDS = 100
_PRESSES_A_RUN, _K9S_PRESSES_A_RUN = 20, 4


class Launch(NamedTuple):
    seconds: float
    """To the first rows."""
    loaded_seconds: float
    megabytes: float


def measure(fleet, runs):
    launch(our_app, fleet, settle=0)  # Not timed: it fills Python's bytecode cache.
    ours, k9s = interleave((partial(launch, our_app, fleet), runs), (partial(launch, k9s_app, fleet), runs))
    size = fleet.size
    return [
        Row("Launch to the first live rows", size, seconds(ours), "k9s", seconds(k9s), 0.3),
        Row("Launch to fully loaded", size, loaded(ours), "k9s", loaded(k9s), shows_growth=True),
        Row("App, peak memory", size, megabytes(ours), "k9s", megabytes(k9s), 0.4, shows_growth=True),
    ]


def measure_keys(fleet, runs):
    rows = _keys_beside_k9s(fleet, runs, is_changing=False)
    with fleet.changing():
        return rows + _keys_beside_k9s(fleet, runs, is_changing=True)


def measure_mock(home, count, runs):
    names, size = node_names(count), f"{count:,} nodes"
    nodes = [kubelet_node(number, name, images=0) for number, name in enumerate(names)]
    dump = home.write("nodes.json", json.dumps({"apiVersion": "v1", "kind": "List", "items": nodes}))
    with launched(home, NODEPLAN, "ui", home.write("cluster.yaml", inventory(names)), "--mock", dump) as app:
        start = _watch_launch(app, partial(_is_planned, count), _SETTLING_SECONDS)
        keys = _time_keys(app, names, runs)
    return [
        Row("Mock: launch to the first rows", size, seconds([start])),
        Row("Mock: launch to fully loaded", size, loaded([start])),
        Row("Mock: peak memory", size, megabytes([start])),
        *(Row(f"Mock: key to repaint, {key}", size, figure) for key, figure in keys.items()),
    ]


@contextmanager
def our_app(fleet):
    """Gives the terminal, and a test of whether a screen is that of the fully loaded program."""
    with launched(fleet.home, NODEPLAN, "ui", fleet.inventory) as terminal:
        yield terminal, partial(_is_planned, fleet.count)


@contextmanager
def k9s_app(fleet):
    settings = fleet.home.write(".config/k9s/config.yaml", "k9s:\n  skipLatestRevCheck: true\n")
    # Go uses a proxy for every host but loopback, so any other request would end at our own server.
    fence = [f"{name}={fleet.server.server}" for name in ("HTTP_PROXY", "HTTPS_PROXY")]
    with launched(fleet.home, *fence, find_k9s(), "--splashless", "--command", "nodes") as terminal:
        yield terminal, lambda screen: f"[{fleet.count}]" in screen.replace(",", "") and top_row(screen)
    assert "skipLatestRevCheck: true" in settings.read_text(), "k9s did not keep its settings"


def launch(app, fleet, settle=_SETTLING_SECONDS):
    with app(fleet) as (terminal, is_loaded):
        return _watch_launch(terminal, is_loaded, settle)


def loaded(launches):
    return Figure([each.loaded_seconds for each in launches])


def _watch_launch(terminal, is_loaded, settle):
    first_rows, done = terminal.wait_for(top_row), terminal.wait_for(is_loaded)
    terminal.idle(settle)
    return Launch(first_rows - terminal.started, done - terminal.started, terminal.peak_megabytes())


def _is_planned(count, screen):
    """Every node is listed and compared, and the impact is judged."""
    totals = re.findall(r"([\d,]+) (?:drifted|in sync)", "".join(screen.split("\n")[:2]))
    return sum(int(total.replace(",", "")) for total in totals) == count and "No pod is hurt" in screen


def _keys_beside_k9s(fleet, runs, *, is_changing):
    with our_app(fleet) as (terminal, is_loaded):
        _watch_launch(terminal, is_loaded, settle=1)
        ours = _time_keys(terminal, fleet.names, runs)
        if is_changing:
            totals = terminal.screen().split("\n")[1]
            terminal.wait_for(lambda screen: totals not in screen, timeout=10)
    with k9s_app(fleet) as (terminal, is_loaded):
        _watch_launch(terminal, is_loaded, settle=1)
        peers = {"filter": ("k9s", time_filter(terminal, fleet.names, _K9S_PRESSES_A_RUN * runs))}
    state = ", 50 changes a second" if is_changing else ""
    return [
        Row(f"Key to repaint, {key}{state}", fleet.size, figure, *peers.get(key, ()), most=_MOST_MILLISECONDS)
        for key, figure in ours.items()
    ]


def _time_keys(terminal, names, runs):
    # Moving is last: once moved, the cursor takes the view with it through a filter or a sort.
    timers = {"filter": time_filter, "sort": time_sort, "move": time_move}
    return {key: timer(terminal, names, _PRESSES_A_RUN * runs) for key, timer in timers.items()}
