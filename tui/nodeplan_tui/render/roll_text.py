"""A roll as Documents and as JSON, for the command and the app."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import starmap
from pathlib import Path
from typing import Any

import msgspec

from nodeplan.diagnostics import Severity, messages
from nodeplan.nodes.drain.evictor import DrainEvent
from nodeplan.nodes.drain.preview import DrainOptions
from nodeplan.operations.roll.command import log_file
from nodeplan.operations.roll.context import NodeFailed, NodeMoved, RollEvent, Waiting, Warned, WaveBegan
from nodeplan.operations.roll.preview import RollPreview
from nodeplan.operations.roll.record import NodeRecord, Record, Step
from nodeplan.operations.roll.settings import RollSettings
from nodeplan.operations.roll.status import RollStatus
from nodeplan.operations.roll.waves import Wave
from nodeplan.scheduling.simulator.room import Verdict
from nodeplan.text import counted, listed
from nodeplan_tui.render.document import Block, Document, Item, Tone, branch, capped, fold
from nodeplan_tui.render.findings import findings_table, load_document, unchecked_items, verdict
from nodeplan_tui.render.impact_text import assumption_items
from nodeplan_tui.render.text import text_lines

Json = dict[str, Any]
_MOST_NAMES = 20


def wave_title(number: int, wave: Wave, most_names: int = _MOST_NAMES) -> str:
    zone = f" in {wave.zone}" if wave.zone else ""
    return f"Wave {number:,}{zone}: {listed(wave.nodes, most_names)}"


def wave_limit(wave: Wave) -> str:
    return f"Limit: {wave.why.reason}."


def wave_item(number: int, wave: Wave) -> Item:
    is_plain = wave.room.verdict is Verdict.FITS and not wave.room.preempted
    room = "" if is_plain else f" ({wave.room.summary})"
    size = f"{counted(len(wave.drain.evicted), 'pod')} to evict{room}. {wave_limit(wave)}"
    surges = capped([f"{surge}." for surge in wave.drain.surges])
    return fold(wave_title(number, wave), [size, *surges], Tone.HEADING)


def roll_findings(preview: RollPreview) -> Iterator[Block]:
    """The verdict and the findings that a preview leads with: the worst of each workload in any wave."""
    subject = f"If {counted(len(preview.nodes), 'node is', 'nodes are')} rolled"
    words, tone = verdict(preview.findings)
    if preview.decision.objections:
        # Not every obstacle is a finding, and "no workload is harmed" must not stand over a refusal.
        words, tone = f"refused{f', with {words}' if preview.findings.found else ''}", Tone.ALARM
    elif preview.blocked:
        words, tone = f"{words}; {counted(len(preview.blocked), 'node')} left out", Tone.CAUTION
    yield Item([(f"{subject}: ", Tone.STRONG), (words, tone)], "verdict")
    if preview.findings.found:
        yield from ("", findings_table(preview.findings.found))
    yield from unchecked_items(preview.findings)
    yield ""
    if preview.waves and preview.waves[0].load:
        yield from load_document(preview.waves[0].load, after="IN WAVE 1")
        yield ""


def preview_document(preview: RollPreview) -> Iterator[Block]:
    """A roll's preview, without its warnings and its refusal."""
    yield from roll_findings(preview)
    yield from wave_items(preview)
    yield from blocked_items(preview)
    yield ""
    yield from _summary(preview)


def preview_page(preview: RollPreview, load: Document) -> Iterator[Block]:
    """A roll's preview for a page, which must also hold what the command says on stderr."""
    yield from roll_findings(preview)
    yield from branch("In the way", [*map(str, preview.decision.objections), *blocked_items(preview)])
    yield from branch("Warnings", (each.message for each in preview.diagnostics))
    yield from load
    yield from _summary(preview)
    yield from branch("Waves", wave_items(preview), is_open=len(preview.waves) <= _MOST_NAMES)


def wave_items(preview: RollPreview) -> Iterator[Item]:
    yield from starmap(wave_item, enumerate(preview.waves, 1))
    yield from assumption_items(wave.room for wave in preview.waves)


def blocked_items(preview: RollPreview) -> Iterator[Item]:
    """The nodes that cannot go, with their reasons unless a refusal gives those by workload."""
    nodes = defaultdict(list)
    for node, why, _ in preview.blocked:
        nodes["" if preview.decision.objections else f": {why.reason}"].append(node)
    for reason, names in nodes.items():
        count = counted(len(names), "node is", "nodes are")
        yield Item([(f"{count} blocked: {listed(names, _MOST_NAMES)}{reason}", Tone.BAD)])


def _summary(preview: RollPreview) -> Iterator[Block]:
    *summary, last = summary_lines(preview)
    yield from summary
    yield fold(last, change_lines(preview))


def summary_lines(preview: RollPreview) -> Iterator[str]:
    blocked = f"; {len(preview.blocked):,} blocked" if preview.blocked else ""
    yield f"Roll of {counted(len(preview.nodes), 'node')} in {counted(len(preview.waves), 'wave')}{blocked}."
    yield "Each wave is checked again before it starts."
    is_back = preview.settings.wait.words
    yield f"A node is uncordoned once it {is_back}, and its DaemonSet and static pods are ready again."
    if plan := preview.inventory_plan:
        yield f"The inventory {plan.cluster} is applied to it first. As of now: {plan.summary}."


def change_lines(preview: RollPreview) -> Iterator[str]:
    """Each of the inventory's changes once, with its nodes."""
    nodes = defaultdict(list)
    for change in preview.changes:
        nodes[f"[{change.operation.sign}] {change.description}"].append(change.node)
    yield from (f"{change}: {listed(names, _MOST_NAMES)}" for change, names in nodes.items())


def event_text(event: RollEvent) -> str:
    match event:
        case WaveBegan(number, wave):
            return "\n".join(text_lines([wave_item(number, wave)]))
        case NodeMoved(node, Step.SKIPPED, detail):
            return f"{node}: skipped: {detail}"
        case NodeMoved(node, _, detail):
            return f"{node}: {detail}"
        case NodeFailed(node, cause):
            return f"{node}: failed: {cause}"
        case Waiting(message):
            return f"{message}…"
        case Warned(message):
            return f"warning: {message}"
        case DrainEvent():
            return str(event)


def progress_of(record: Record) -> str:
    counts = Counter(node.step for node in record.nodes)
    parts = {
        "in progress": len(record.in_progress),
        "waiting": counts[Step.WAITING],
        "skipped": counts[Step.SKIPPED],
    }
    rest = "".join(f", {count:,} {words}" for words, count in parts.items() if count)
    return f"{counts[Step.DONE]:,} of {counted(len(record.nodes), 'node')} done{rest}"


def finished_lines(record: Record) -> Iterator[str]:
    yield from (f"{node.name}: {node.step}: {node.note}" for node in record.nodes if node.note)
    yield f"Rolled: {progress_of(record)}, in {counted(record.wave, 'wave')}."


def advice_lines(record: Record, context: str) -> Iterator[str]:
    """How to go on with a roll that has stopped."""
    if names := [node.name for node in record.in_progress]:
        yield f"Left as they are, and cordoned if the roll got that far: {listed(names, _MOST_NAMES)}."
    roll = shlex.join(["nodeplan", "roll", "--context", context])
    yield f"Fix the cause, then go on with: {roll} --resume{' --run COMMAND' if record.has_command else ''}"
    if record.inventory:
        yield f"Do so in the folder of the inventory {record.inventory}, or add --inventory PATH."
    if record.stopped_at_pending:
        yield "That no longer stops for the pods that are Pending then, unless the roll moved them."
    yield f"Or give it up with: {roll} --abort"


def aborted_lines(record: Record | None, context: str) -> Iterator[str]:
    if record is None:
        yield "Nothing of a roll or a surge is left."
        return
    yield f"The roll {record.id} is aborted: {progress_of(record)}."
    if names := [node.name for node in record.in_progress if not node.was_cordoned]:
        uncordon = shlex.join(["nodeplan", "uncordon", *names, "--context", context])
        yield f"Nodes that were in progress stay cordoned. Check them, and then: {uncordon}"
    for node in record.nodes:
        if node.command:
            yield f"The command for {node.name} was not seen to end. Look for it on {node.command.host}."
    if waiting := [node.name for node in record.at(Step.WAITING)]:
        yield f"Not serviced: {listed(waiting, _MOST_NAMES)}."


def changed_flags(settings: RollSettings) -> list[str]:
    """The flags that differ from their defaults, as they would be typed."""
    chosen = msgspec.structs.asdict(settings) | msgspec.structs.asdict(settings.drain)
    defaults = msgspec.structs.asdict(RollSettings()) | msgspec.structs.asdict(DrainOptions())
    words = []
    for name, value in chosen.items():
        if name != "drain" and value != defaults[name]:
            for each in value if isinstance(value, tuple) else [value]:
                text = f"{each:g}" if isinstance(each, float) else str(each)
                words += [f"--{name.replace('_', '-')}", *([] if each is True else [text])]
    return words


def how_stopped(node: NodeRecord) -> str:
    return f"{'failed' if node.failure else 'stopped'} while {node.step.words}"


def status_document(status: RollStatus) -> Iterator[Block]:
    if record := status.record:
        by = f" by {record.by}" if record.by else ""
        yield f"Roll {record.id}, begun{by} at {record.started:%Y-%m-%d %H:%M:%S} UTC: {progress_of(record)}."
        if flags := changed_flags(record.settings):
            yield f"With: {shlex.join(flags)}"
        if status.holder:
            state = f"It is running on {status.holder}, or was killed there less than 30 s ago."
        else:
            state = f"It has stopped: {record.stopped or 'its process ended without a word.'}"
        yield fold(state, _node_states(record, is_running=bool(status.holder)))
    else:
        yield status.damage or "There is no unfinished roll."
    yield from (f"{workload} has a replica that a surge added." for workload in status.surged)


def _node_states(record: Record, *, is_running: bool) -> Iterator[str]:
    for node in record.in_progress:
        state = node.step.words if is_running and not node.failure else how_stopped(node)
        yield f"{node.name}: {state}{node.failure and f': {node.failure}'}"
    for step in (Step.WAITING, Step.DONE, Step.SKIPPED):
        if names := [node.name for node in record.at(step)]:
            yield f"{step}: {listed(names, _MOST_NAMES)}"


def _wave_json(wave: Wave) -> Json:
    return {
        "nodes": list(wave.nodes),
        "zone": wave.zone or None,
        "limit": wave.why.limit.value,
        "reason": wave.why.reason,
        "room": wave.room.verdict.value,
        "evictions": len(wave.drain.evicted),
        "surges": [surge.as_json() for surge in wave.drain.surges],
    }


def preview_json(preview: RollPreview) -> Json:
    said = preview.diagnostics
    return {
        "version": 1,
        "waves": list(map(_wave_json, preview.waves)),
        "blocked": [
            {
                "node": node,
                "limit": why.limit.value,
                "reason": why.reason,
                "room": room and room.verdict.value,
            }
            for node, why, room in preview.blocked
        ],
        **preview.findings.as_json(),
        **preview.decision.as_json(),
        "changes": [change.as_json() for change in preview.changes],
        "warnings": messages(said, Severity.WARNING),
        "diagnostics": msgspec.to_builtins(list(said)),
    }


def waves_json(waves: Sequence[Wave]) -> Json:
    return {"waves": list(map(_wave_json, waves))}


def record_json(record: Record | None, state_folder: Path) -> Json:
    if record is None:
        return {"id": None, "stopped": None, "nodes": []}
    logs = {node.name: log_file(state_folder, record.id, node.name) for node in record.nodes}
    nodes = [
        {
            "name": node.name,
            "step": node.step.value,
            "error": node.failure or None,
            "note": node.note or None,
            "log": str(logs[node.name]) if logs[node.name].exists() else None,
        }
        for node in record.nodes
    ]
    return {"id": record.id, "stopped": record.stopped or None, "nodes": nodes}


def status_json(status: RollStatus, state_folder: Path) -> Json:
    return {
        "version": 1,
        "unfinished": bool(status.record or status.damage),
        "holder": status.holder or None,
        "surged": list(map(str, status.surged)),
        **record_json(status.record, state_folder),
    }
