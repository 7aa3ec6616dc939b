"""`make bench`: nodeplan beside k9s and kubectl. docs/performance.md has the method."""

import argparse
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks import app, commands, machine, manifests, pods
from tests.benchmarks.fleet import loaded_fleet
from tests.benchmarks.processes import Home
from tests.benchmarks.results import TARGET_NODES, growth, table

_AT_EVERY_SIZE = {"commands": commands.measure, "app": app.measure}
_AT_THE_LARGEST = {"keys": app.measure_keys, "pods": pods.measure}
_GROUPS = [*_AT_EVERY_SIZE, *_AT_THE_LARGEST, "mock", "impact", "manifests", "ordering"]


def _parse_options():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("--only", action="append", choices=_GROUPS, help="this group; can be repeated")
    parser.add_argument("--nodes", type=int, nargs="+", default=[500, TARGET_NODES], help="default: 500 5000")
    parser.add_argument("--runs", type=int, default=3, help="default: 3")
    parser.add_argument("--keep", action="store_true", help="leave the largest cluster up until Ctrl-C")
    options = parser.parse_args()
    if options.runs < 1 or min(options.nodes) < 50:
        parser.error("it takes at least 1 run and 50 nodes")
    options.only, options.nodes = options.only or _GROUPS, sorted(set(options.nodes))
    return options


def _run_group(name, measure, *arguments, has_targets=True):
    started = time.monotonic()
    rows = [row if has_targets else row.without_target() for row in measure(*arguments)]
    print(f"{name}, in {time.monotonic() - started:.0f} s:\n{table(rows)}\n", file=sys.stderr, flush=True)
    return rows


def _without_a_fleet(folder, options):
    groups = {
        "mock": (app.measure_mock, Home(folder / "mock"), 10 * options.nodes[-1]),
        "impact": (pods.measure_impact,),
        "manifests": (manifests.measure, folder),
        "ordering": (manifests.measure_ordering, Home(folder / "ordering")),
    }
    wanted = [name for name in groups if name in options.only]
    return [row for name in wanted for row in _run_group(name, *groups[name], options.runs)]


def _on_a_fleet(folder, count, options):
    is_largest = count == options.nodes[-1]
    groups = _AT_EVERY_SIZE | (_AT_THE_LARGEST if is_largest else {})
    wanted, keeps, rows = [name for name in groups if name in options.only], options.keep and is_largest, []
    if wanted or keeps:
        with loaded_fleet(folder / str(count), count) as fleet:
            for name in wanted:
                rows += _run_group(name, groups[name], fleet, options.runs, has_targets=count == TARGET_NODES)
            if keeps:
                print(f"Up until Ctrl-C:\n  KUBECONFIG={fleet.server.kubeconfig}", file=sys.stderr)
                print(f"  inventory: {fleet.inventory}", file=sys.stderr)
                with suppress(KeyboardInterrupt):
                    signal.pause()
    return rows


def main():
    options = _parse_options()
    # So that a plain `kill` also stops the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with TemporaryDirectory(prefix="bench-") as name:
        folder = Path(name)
        setting = machine.describe(Home(folder / "versions"))
        by_size = [_on_a_fleet(folder, count, options) for count in options.nodes]
        rows = [row for each in reversed(by_size) for row in each]
        if len(by_size) > 1:
            rows += growth(by_size[0], by_size[-1], options.nodes[-1] / options.nodes[0])
        rows += _without_a_fleet(folder, options)
    print(f"{setting}\n\n{table(rows)}")


if __name__ == "__main__":
    main()
