"""`make bench`: nodeplan beside k9s and kubectl. docs/performance.md has the method."""

import argparse
import signal
import sys
import time
import traceback
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from tests.benchmarks import machine
from tests.benchmarks.fleet import loaded_fleet
from tests.benchmarks.groups import Bench, On, all_groups
from tests.benchmarks.processes import Home, Nodeplan
from tests.benchmarks.results import growth, table

_SMALL, _BUSY, _LARGE = 500, 1000, 5000
_MARK = "<!-- make bench -->"


def _parse_options(groups):
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    names, settings = sorted({it.name for it in groups}), [on.name.lower() for on in On]
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="these groups")
    parser.add_argument("--on", nargs="+", choices=settings, default=settings, help="these clusters")
    parser.add_argument("--runs", type=int, default=3, help="default: 3")
    parser.add_argument("--scale", type=float, default=1, help="0.02 tries the benchmarks on small clusters")
    parser.add_argument(
        "--against", type=Path, metavar="COMMAND", help="another checkout's nodeplan, to take turns with ours"
    )
    parser.add_argument("--into", type=Path, metavar="FILE", help=f"put the tables between its two {_MARK}")
    parser.add_argument("--keep", action="store_true", help="leave each cluster up until Ctrl-C")
    options = parser.parse_args()
    if options.runs < 1 or not 0 < options.scale <= 1:
        parser.error("it takes at least 1 run, and a scale above 0 and up to 1")
    if options.against and not options.against.is_file():
        parser.error(f"{options.against} is not a file. Give the path of .venv/bin/nodeplan.")
    if options.into and not (options.into.is_file() and options.into.read_text().count(_MARK) == 2):
        parser.error(f"{options.into} must hold {_MARK} twice")
    return options


class _Run:
    def __init__(self, groups, options, folder):
        self.rows, self.failed = defaultdict(list), []
        self._groups = [it for it in groups if it.name in options.only and it.on.name.lower() in options.on]
        self._options, self._folder = options, folder

    def everything(self):
        if self._wants(On.FAR, On.BUSY):
            with self._fleet(_BUSY, all_ready=True) as fleet:
                fleet.add_pods(30)
                self._measure(On.BUSY, lambda: fleet)
                with fleet.behind_a_relay():
                    self._measure(On.FAR, lambda: fleet)
                    self._keep(fleet)
        if self._wants(On.LARGE, On.LARGE_WITH_PODS):
            with self._fleet(_LARGE) as fleet:
                self._measure(On.LARGE, lambda: fleet)
                if self._wants(On.LARGE_WITH_PODS):
                    fleet.add_pods(10)
                    self._measure(On.LARGE_WITH_PODS, lambda: fleet)
                self._keep(fleet)
        if self._wants(On.SMALL):
            with self._fleet(_SMALL) as fleet:
                self._measure(On.SMALL, lambda: fleet)
                self._keep(fleet)
            self.rows[On.SMALL] += growth(self.rows[On.SMALL], self.rows[On.LARGE], _LARGE / _SMALL)
        self._measure(On.NO_FLEET, self._bench)

    def _wants(self, *settings):
        return any(it.on in settings for it in self._groups)

    def _bench(self):
        return Bench(Path(mkdtemp(dir=self._folder)), self._options.scale)

    def _fleet(self, count, **options):
        bench = self._bench()
        return loaded_fleet(bench.folder, bench.scaled(count), **options)

    def _measure(self, on, subject):
        has_targets = self._options.scale == 1 and on is not On.SMALL
        for each in (it for it in self._groups if it.on is on):
            started, title, given = time.monotonic(), f"{each.name} on {on.name.lower()}", subject()
            try:
                rows = each.measure(given, self._options.runs)
            except Exception:  # noqa: BLE001 - one broken group must not cost the others' figures
                traceback.print_exc()
                self.failed.append(title)
                if on is not On.NO_FLEET:
                    given.reset()
                continue
            rows = [row if has_targets else row.without_target() for row in rows]
            self.rows[on] += rows
            print(
                f"{title}, in {time.monotonic() - started:.0f} s:\n{table(rows)}\n",
                file=sys.stderr,
                flush=True,
            )

    def _keep(self, fleet):
        if self._options.keep:
            print(f"Up until Ctrl-C:\n  KUBECONFIG={fleet.home.environment['KUBECONFIG']}", file=sys.stderr)
            print(f"  inventory: {fleet.inventory}", file=sys.stderr)
            with suppress(KeyboardInterrupt):
                while True:
                    signal.pause()


def main():
    groups, started = all_groups(), time.monotonic()
    options = _parse_options(groups)
    Nodeplan.other = options.against and options.against.absolute()
    # So that a plain `kill` also stops the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with TemporaryDirectory(prefix="bench-") as name:
        setting = machine.describe(Home(Path(name, "versions")))
        run = _Run(groups, options, Path(name))
        run.everything()
    parts = [f"{setting}\nThe run took {(time.monotonic() - started) / 60:.0f} minutes."]
    scaled = "" if options.scale == 1 else f" (at {options.scale:g} of that)"
    parts += [f"### {on.value}{scaled}\n\n{table(run.rows[on])}" for on in On if run.rows[on]]
    print(report := "\n\n".join(parts))
    if options.into:
        before, _, after = options.into.read_text().split(_MARK)
        options.into.write_text(f"{before}{_MARK}\n\n{report}\n\n{_MARK}{after}")
    if run.failed:
        sys.exit(f"\nFailed: {', '.join(run.failed)}.")


if __name__ == "__main__":
    main()
