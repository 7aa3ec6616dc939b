"""The app in tmux: beside k9s on the real server, and alone on a mock ten times the size."""

import math
import re
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from tests.benchmarks.groups import On, group
from tests.benchmarks.keys import (
    time_check,
    time_filter,
    time_map,
    time_move,
    time_node,
    time_sort,
    time_what_if,
    top_row,
)
from tests.benchmarks.nodes import inventory, kubelet_node, node_names
from tests.benchmarks.processes import Home, Nodeplan, find_k9s, interleave, ours
from tests.benchmarks.results import Figure, Row, megabytes, seconds
from tests.benchmarks.terminal import launched
from tests.support.objects import whole_cluster

_SETTLING_SECONDS = 3
"""Longer than the 2 s between k9s's refreshes."""
_MOST_MILLISECONDS = 100
_ON_OTHER_SCREENS = {
    "move on the map": time_map,
    "sort a node's pods": time_node,
    "switch the what-if": time_what_if,
    "search while Check works": time_check,
}
_PRESSES_A_RUN, _K9S_PRESSES = 20, 6


class Launch(NamedTuple):
    seconds: float
    """To the first rows."""
    loaded_seconds: float
    megabytes: float


@group("app", On.LARGE, On.LARGE_WITH_PODS, On.SMALL)
def measure(fleet, runs):
    first_rows(our_app, fleet)  # Not timed: it fills Python's bytecode cache.
    runs = math.ceil(2 * runs / 3) if fleet.pods else runs
    launches, k9s = interleave(
        ours(partial(launch, our_app, fleet), runs), (partial(launch, k9s_app, fleet), runs)
    )
    size = fleet.size
    return [
        Row("The app's first rows", size, seconds(launches), "k9s", seconds(k9s), 0.25),
        Row(
            "The app, fully loaded",
            size,
            loaded(launches),
            "k9s",
            loaded(k9s),
            1.2 if fleet.pods else None,
            shows_growth=True,
        ),
        Row(
            "The app's peak memory", size, megabytes(launches), "k9s", megabytes(k9s), 0.25, shows_growth=True
        ),
    ]


@group("keys", On.LARGE)
def measure_keys(fleet, runs):
    with k9s_app(fleet) as (terminal, is_loaded):
        _watch_launch(terminal, is_loaded, settle=1)
        peers = {"filter": ("k9s", time_filter(terminal, fleet.names, _K9S_PRESSES))}
    at_rest, _ = _keys(fleet, runs, is_changing=False)
    with fleet.changing() as rates:
        changing, _ = _keys(fleet, runs, is_changing=True)
    return _key_rows(fleet, at_rest, "", peers) + _key_rows(fleet, changing, _while(rates), {})


@group("keys", On.LARGE_WITH_PODS)
def measure_keys_with_pods(fleet, runs):
    with fleet.changing() as rates:
        keys, peak = _keys(fleet, runs, is_changing=True)
        k9s = launch(k9s_app, fleet)
    state = _while(rates)
    memory = Row(
        f"The app's peak memory{state}", fleet.size, Figure([peak], "MB"), "k9s", megabytes([k9s]), 0.25
    )
    return [*_key_rows(fleet, keys, state, {}), memory]


@group("mock", On.NO_FLEET)
def measure_mock(bench, runs):
    home, count = Home(bench.folder), bench.scaled(50_000)
    names, size = node_names(count), f"{count:,} nodes"
    nodes = [kubelet_node(number, name, images=0) for number, name in enumerate(names)]
    dump = home.write("nodes.json", whole_cluster(nodes))
    with launched(
        home, Nodeplan.command, "ui", home.write("cluster.yaml", inventory(names)), "--mock", dump
    ) as app:
        start = _watch_launch(app, partial(_is_planned, count), _SETTLING_SECONDS)
        keys = _time_keys(app, names, runs, {})
    return [
        Row("Mock: launch to the first rows", size, seconds([start])),
        Row("Mock: launch to fully loaded", size, loaded([start])),
        Row("Mock: peak memory", size, megabytes([start])),
        *(Row(f"Mock: key to repaint, {key}", size, figure) for key, figure in keys.items()),
    ]


@contextmanager
def our_app(fleet):
    """Gives the terminal, and a test of whether a screen is that of the fully loaded program."""
    with launched(fleet.home, Nodeplan.command, "ui", fleet.inventory) as terminal:
        yield terminal, partial(_is_planned, fleet.count)


@contextmanager
def k9s_app(fleet):
    settings = fleet.home.write(".config/k9s/config.yaml", "k9s:\n  skipLatestRevCheck: true\n")
    # Go uses a proxy for every host but loopback, so any other request would end at our own server.
    fence = [f"{name}={fleet.server.server}" for name in ("HTTP_PROXY", "HTTPS_PROXY")]
    with launched(fleet.home, *fence, find_k9s(), "--splashless", "--command", "nodes") as terminal:
        yield terminal, lambda screen: f"[{fleet.count}]" in screen.replace(",", "") and top_row(screen)
    assert "skipLatestRevCheck: true" in settings.read_text(), "k9s did not keep its settings"


def first_rows(app, fleet):
    with app(fleet) as (terminal, _):
        return _watch_launch(terminal, top_row, settle=0)


def launch(app, fleet):
    with app(fleet) as (terminal, is_loaded):
        return _watch_launch(terminal, is_loaded, _SETTLING_SECONDS)


def loaded(launches):
    return Figure.of(launches, lambda each: each.loaded_seconds)


def _watch_launch(terminal, is_loaded, settle):
    first_rows, done = terminal.wait_for(top_row), terminal.wait_for(is_loaded)
    terminal.idle(settle)
    return Launch(first_rows - terminal.started, done - terminal.started, terminal.peak_megabytes())


def _is_planned(count, screen):
    """Every node is listed and compared, and the impact is checked."""
    return sum(_totals(screen)) == count and "No pod is hurt" in screen


def _totals(screen):
    found = re.findall(r"([\d,]+) (?:drifted|in sync)", "".join(screen.split("\n")[:2]))
    return [int(total.replace(",", "")) for total in found]


def _keys(fleet, runs, *, is_changing):
    """Each key's figure, and the peak memory after them."""
    with our_app(fleet) as (terminal, is_loaded):
        _watch_launch(terminal, is_loaded, settle=1)
        keys = _time_keys(terminal, fleet.names, runs, _ON_OTHER_SCREENS if fleet.pods else {})
        if is_changing:
            totals = _totals(terminal.screen())
            terminal.wait_for(lambda screen: _totals(screen) != totals, timeout=10)
        return keys, terminal.peak_megabytes()


def _while(rates):
    changes = " and ".join(f"{rate:.0f} {name}" for name, rate in sorted(rates.items()))
    return f", while {changes} change a second"


def _key_rows(fleet, keys, state, peers):
    return [
        Row(f"Key to repaint, {key}{state}", fleet.size, figure, *peers.get(key, ()), most=_MOST_MILLISECONDS)
        for key, figure in keys.items()
    ]


def _time_keys(terminal, names, runs, more):
    # Moving is last: once moved, the cursor takes the view with it through a filter or a sort.
    timers = {"filter": time_filter, "sort": time_sort, "move": time_move, **more}
    return {key: timer(terminal, names, _PRESSES_A_RUN * runs) for key, timer in timers.items()}
