"""What `nodeplan roll` does: show the waves, ask, run them, and say how to go on."""

import asyncio
import os
import select
import sys
from collections.abc import Awaitable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import asdict, replace

from nodeplan.cluster.backend.errors import Forbidden
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.connect import Access
from nodeplan.cluster.identity import WrongCluster
from nodeplan.errors import NodeplanError
from nodeplan.inventory.model import Inventory
from nodeplan.kube.scope import Scope
from nodeplan.nodes.report import read_reports
from nodeplan.operations.roll.command import Command, CommandFailed, Job, Service, log_file, rehearse
from nodeplan.operations.roll.context import RollTools
from nodeplan.operations.roll.preview import RollBlocked, RollPreview, preview_rest, preview_roll
from nodeplan.operations.roll.record import Record, RecordStore, RollUnfinished, Step
from nodeplan.operations.roll.resuming import (
    commands_in_doubt,
    doubt_text,
    keeps_its_wait,
    require_same_inventory,
    require_same_work,
)
from nodeplan.operations.roll.roll import NoRoll, Roll
from nodeplan.operations.roll.settings import WAIT_CHOICES, RollSettings
from nodeplan.operations.roll.status import abort_roll, read_status
from nodeplan.operations.roll.waves import objections_of
from nodeplan.plan.build.inputs import NodeListing, inventory_here, read_node_listing
from nodeplan.plan.journal import Journal
from nodeplan.plan.policy import Decision
from nodeplan.text import counted, listed, printable
from nodeplan_tui.cli.options import PAGES
from nodeplan_tui.cli.output import (
    DONE,
    ERROR,
    activity,
    complain,
    confirm,
    say,
    show,
    show_answer,
    show_aside,
    show_json,
    warn,
)
from nodeplan_tui.render import roll_text as report
from nodeplan_tui.render.node_text import load_charts

_STDIN = 0
_END_OF_INPUT = (b"", b"\x04")


class ByHand:
    """Waits for a key on a terminal, and for a line from a pipe. Nodes are asked about in turn."""

    def __init__(self) -> None:
        """Raises NodeplanError if no answer can ever come."""
        self._turn = asyncio.Lock()
        self._is_terminal = bool(sys.stdin) and sys.stdin.isatty()
        self._ahead = None if self._is_terminal else _take()
        if self._ahead == b"":
            raise NodeplanError(
                "Nothing was changed: without --run a roll waits for a key, and there is no input."
            )

    async def __call__(self, job: Job) -> None:
        async with self._turn:
            with _single_keys(self._is_terminal):
                say(f"{job.node.name} is cordoned and empty. Service it, and then press a key. Ctrl+C stops.")
                while (byte := await self._next()) != b"\n" and not (
                    self._is_terminal and byte not in _END_OF_INPUT
                ):
                    if byte in _END_OF_INPUT:
                        raise CommandFailed("The input ended before a key was pressed.")

    async def _next(self) -> bytes:
        while self._ahead is None:
            self._ahead = _take()
            await asyncio.sleep(0.05 if self._ahead is None else 0)
        byte, self._ahead = self._ahead, None
        return byte


def _take() -> bytes | None:
    """None if nothing is there yet. A thread that blocked on the read would outlive Ctrl+C."""
    try:
        return os.read(_STDIN, 1) if select.select([_STDIN], [], [], 0)[0] else None
    except OSError:
        return b""


@contextmanager
def _single_keys(is_terminal: bool) -> Iterator[None]:
    """Also drops what was typed before the question, which is no answer to it."""
    if not is_terminal:
        yield
        return
    import termios
    import tty

    before = termios.tcgetattr(_STDIN)
    tty.setcbreak(_STDIN, termios.TCSAFLUSH)
    try:
        yield
    finally:
        # The terminal may have hung up.
        with suppress(termios.error):
            termios.tcsetattr(_STDIN, termios.TCSAFLUSH, before)


@dataclass(frozen=True, slots=True)
class Request:
    scope: Scope | None
    settings: RollSettings
    given: Collection[str]
    """The names of the settings that were typed."""
    command: str | None
    inventory: tuple[Path | None, str | None] | None
    """Where to look for it, and for which cluster."""
    dry_run: bool
    yes: bool
    output: str
    command_ended: bool


async def start(access: Access, request: Request) -> int:
    assert request.scope, "only --resume needs no nodes"
    async with access.open() as backend:
        if not request.dry_run:
            backend.require_writable()
        await _require_no_roll(backend, dry_run=request.dry_run)
        _require_wait(request)
        with activity("Reading the nodes") as on_stage:
            listing = await read_node_listing(backend)
            inventory = await _inventory(request, listing)
            folder = Journal().state_folder
            preview = await preview_roll(
                request.scope, listing, request.settings, inventory, folder, on_stage
            )
        await _show_preview(preview, request, backend)
        if request.dry_run or preview.refusal:
            return _end_without_rolling(preview, request)
        roll = Roll(_tools(backend, request, inventory))
        names = [node.name for node in preview.nodes]
        _ask(request.yes, f"Roll {listed(names)}", backend)
        return await _follow(
            roll, roll.start(preview, has_command=bool(request.command)), preview, backend, request
        )


async def resume(access: Access, request: Request) -> int:
    async with access.open() as backend:
        status = await read_status(backend)
        if (record := status.record) is None:
            raise NodeplanError(status.damage) if status.damage else NoRoll
        settings = _overridden(record.settings, request)
        listing = await read_node_listing(backend)
        left = {node.name for node in (*record.in_progress, *record.at(Step.WAITING))} & listing.nodes.keys()
        if request.scope and (others := left - _chosen(request.scope, listing, record)):
            raise NodeplanError(
                f"Nothing was changed: the roll also has {listed(sorted(others))} to do. Name no nodes."
            )
        is_wanted = record.inventory or any(request.inventory or ())
        inventory = await _inventory(request, listing) if is_wanted else None
        has_command, drops = bool(request.command), request.inventory is None
        if request.dry_run:
            require_same_inventory(record, inventory, drops_inventory=drops)
        else:
            backend.require_writable()
            show_aside(report.status_document(status))
            require_same_work(record, inventory, has_command=has_command, drops_inventory=drops)
        if not keeps_its_wait(record):
            _require_wait(request)
        preview = await preview_rest(record, listing, settings, inventory, Journal().state_folder)
        await _show_preview(preview, request, backend)
        if request.dry_run or preview.refusal:
            return _end_without_rolling(preview, request)
        roll, ended = Roll(_tools(backend, request, inventory)), _ended_commands(record, request)
        _ask(request.yes, f"Resume the roll, with {counted(len(left), 'node')} to do,", backend)
        running = roll.resume(record, preview, has_command=has_command, drops_inventory=drops, ended=ended)
        return await _follow(roll, running, preview, backend, request)


async def show_status(access: Access, output: str) -> int:
    async with access.open() as backend:
        status = await read_status(backend)
    if output == "json":
        show_json(report.status_json(status, Journal().state_folder))
    else:
        show(report.status_document(status))
        if status.record and not status.holder:
            show(report.advice_lines(status.record, backend.target.context))
    return ERROR if status.damage else DONE


async def abort(access: Access, yes: bool, output: str) -> int:
    async with access.open() as backend:
        backend.require_writable()
        status, record = await read_status(backend), None
        show_aside(report.status_document(status))
        if not status.is_clear:
            _ask(yes, "Restore the replica counts and clear the roll", backend)
            record = await abort_roll(backend, say)
    if output == "json":
        show_json(
            {
                "version": 1,
                "aborted": not status.is_clear,
                **report.record_json(record, Journal().state_folder),
            }
        )
    else:
        show(report.aborted_lines(record, backend.target.context))
    return DONE


async def _require_no_roll(backend: Backend, *, dry_run: bool) -> None:
    try:
        record = await RecordStore(backend).read()
    except Forbidden:
        # Whoever may read pods may plan waves.
        if dry_run:
            return
        raise
    if record and not dry_run:
        raise RollUnfinished
    if record:
        warn(f"The roll {record.id} is unfinished, so this one could not start.")


def _require_wait(request: Request) -> None:
    if request.command and "wait" not in request.given:
        raise NodeplanError(f"Nothing was changed: --run needs --wait. Give {WAIT_CHOICES}.")


def _ended_commands(record: Record, request: Request) -> list[str]:
    """--yes does not answer this question: a script cannot have looked."""
    doubtful = commands_in_doubt(record)
    if doubtful and not request.command_ended:
        if request.yes:
            return []
        confirm(f"{doubt_text(doubtful)}. Has it ended?")
    return [node.name for node in doubtful]


async def _inventory(request: Request, listing: NodeListing) -> Inventory | None:
    if request.inventory is None:
        return None
    # A roll must not reopen nodes without the labels and taints of a file that has a slip in it.
    return await inventory_here(listing.backend, *request.inventory, warn, passes_over=WrongCluster)


def _chosen(scope: Scope, listing: NodeListing, record: Record) -> set[str]:
    """The nodes that a roll has replaced may still be named."""
    scope = scope.with_full_names(listing.nodes, [node.name for node in record.nodes])
    return set(scope.choose(listing.nodes, scope.names))


def _overridden(stored: RollSettings, request: Request) -> RollSettings:
    typed = {name: value for name, value in asdict(request.settings).items() if name in request.given}
    of_drain = {
        name: value for name, value in asdict(request.settings.drain).items() if name in request.given
    }
    # Else each refusal's advice would undo the last one's.
    for name in of_drain.keys() & {"accept", "no_surge"}:
        of_drain[name] = tuple(dict.fromkeys((*getattr(stored.drain, name), *of_drain[name])))
    return replace(stored, **typed, drain=replace(stored.drain, **of_drain))


def _tools(backend: Backend, request: Request, inventory: Inventory | None) -> RollTools:
    service: Service = Command(request.command) if request.command else ByHand()
    if request.command and not backend.target.live:
        warn("With --mock the command is not run: it could reach real machines, which were not drained.")
        service = rehearse
    return RollTools(backend, Journal(), service, inventory, lambda event: say(report.event_text(event)))


def _ask(yes: bool, what: str, backend: Backend) -> None:
    if not yes:
        target = backend.target
        confirm(f"{what} in the context {target.context} ({target.mode}, {target.server})?")


async def _show_preview(preview: RollPreview, request: Request, backend: Backend) -> None:
    if request.output in PAGES:
        reports, _ = await read_reports(backend, Scope())
        show_answer(
            request.output, "Roll", backend.target, report.preview_page(preview, load_charts(reports))
        )
    elif request.output == "text":
        show(report.preview_document(preview), [node.name for node in preview.nodes])
    elif not request.dry_run:
        show_aside(report.preview_document(preview))
    for diagnostic in preview.diagnostics:
        warn(diagnostic.message)


def _end_without_rolling(preview: RollPreview, request: Request) -> int:
    if request.output == "json":
        unbegun = report.record_json(None, Path())
        show_json(report.preview_json(preview) | unbegun | {"dry_run": request.dry_run, "finished": False})
    preview.require_allowed()
    if preview.blocked and not preview.settings.skip_blocked:
        raise RollBlocked(Decision.against(objections_of(preview.blocked)))
    return DONE


async def _follow(
    roll: Roll, running: Awaitable[None], preview: RollPreview, backend: Backend, request: Request
) -> int:
    try:
        await running
    except NodeplanError as error:
        complain(str(error))
    finally:
        _conclude(roll, preview, backend, request)
    return DONE if roll.is_finished else ERROR


def _conclude(roll: Roll, preview: RollPreview, backend: Backend, request: Request) -> None:
    record, folder = roll.record, Journal().state_folder
    if request.output == "json":
        done = {"dry_run": False, "finished": roll.is_finished}
        show_json(
            report.preview_json(preview)
            | report.waves_json(roll.waves)
            | report.record_json(record, folder)
            | done
        )
    if record is None:
        return
    if (logs := log_file(folder, record.id, "any").parent).exists():
        say(f"The command's output for each node is in {logs}")
    if roll.is_taken_over:
        say("This process has stopped. `nodeplan roll --status` shows what has become of the roll.")
    elif not roll.is_finished:
        lines = [
            f"The roll has stopped: {report.progress_of(record)}.",
            *report.advice_lines(record, backend.target.context),
        ]
        say("\n".join(map(printable, lines)))
    elif request.output == "text":
        show(report.finished_lines(record))
