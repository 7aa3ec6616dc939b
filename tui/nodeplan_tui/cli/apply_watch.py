"""`nodeplan apply --watch`."""

import asyncio
import json
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

import msgspec

from nodeplan.cluster.connect import Access
from nodeplan.diagnostics import Diagnostic, Severity
from nodeplan.operations.watch.events import Applied
from nodeplan.operations.watch.saved_files import read_whole
from nodeplan.operations.watch.watcher import Watcher
from nodeplan.plan.build.builder import PlanOptions
from nodeplan.plan.execute.executor import ApplyOptions
from nodeplan.plan.journal import Journal
from nodeplan_tui.cli.output import DONE, say, show, write
from nodeplan_tui.render.plan_json import apply_json
from nodeplan_tui.render.plan_text import change_lines


def keep_applying(
    path: Path,
    cluster: str | None,
    access: Access,
    planning: PlanOptions,
    applying: ApplyOptions,
    output: str,
) -> int:
    async def run() -> None:
        inventory = await read_whole(path, partial(_log, output), cluster)
        if inventory.manifests or inventory.addons.releases or inventory.addons.subnets:
            _log(
                output, Diagnostic.note("nodes_only", "Only nodes are watched. A plain apply does the rest.")
            )
        async with access.open(inventory.context) as backend:
            await Watcher(backend, planning, applying, Journal(), partial(_log, output)).run(inventory)

    # A signal is the way to end it.
    with suppress(KeyboardInterrupt):
        asyncio.run(run())
    say("Stopped.")
    return DONE


def _log(output: str, event: Applied | Diagnostic) -> None:
    time = datetime.now().astimezone().isoformat(timespec="seconds")
    if isinstance(event, Diagnostic):
        diagnostics, content = [event], {"version": 1, "diagnostics": [msgspec.to_builtins(event)]}
    else:
        failures = [Diagnostic.error("failed", failure) for failure in event.result.failures]
        diagnostics, content = (
            [*event.result.diagnostics, *failures],
            apply_json(*event) if output == "json" else {},
        )
        if output == "text":
            show(f"{time} {line}" for line in (*change_lines(event.plan), event.result.summary))
    if output == "json":
        write(json.dumps({"time": time, **content}) + "\n")
    for each in diagnostics:
        say(f"{time} {'' if each.severity is Severity.NOTE else f'{each.severity}: '}{each.message}")
