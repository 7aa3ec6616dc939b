"""Starting, resuming or aborting a roll."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from nodeplan.errors import NodeplanError
from nodeplan.inventory.locate import NoInventory
from nodeplan.inventory.model import Inventory
from nodeplan.kube.scope import Scope
from nodeplan.operations.roll.command import Command, Job
from nodeplan.operations.roll.context import RollTools
from nodeplan.operations.roll.preview import RollPreview, preview_rest, preview_roll
from nodeplan.operations.roll.record import Record
from nodeplan.operations.roll.resuming import (
    commands_in_doubt,
    doubt_text,
    keeps_its_wait,
    require_same_inventory,
)
from nodeplan.operations.roll.roll import Roll
from nodeplan.operations.roll.settings import RollSettings
from nodeplan.operations.roll.status import RollStatus, abort_roll, read_status
from nodeplan.plan.build.inputs import read_node_listing
from nodeplan_tui.app.actions.common import chosen_live_names, wait_for
from nodeplan_tui.app.screens.asking import Picker, choice
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.app.screens.roll_form import RollChoice, RollForm
from nodeplan_tui.app.screens.roll_progress import RollProgress
from nodeplan_tui.app.screens.roll_setup import ConfirmRoll, UnfinishedRoll
from nodeplan_tui.app.screens.working import Progress
from nodeplan_tui.render import roll_text as report
from nodeplan_tui.render.document import Span, Tone

_PLAYED_SECONDS = 2


class _Agreed(NamedTuple):
    preview: RollPreview
    command: str
    inventory: Inventory | None


async def roll(main: MainScreen) -> None:
    backend = main.session.require_backend()
    status = await wait_for(main, "Roll", "Looking for an unfinished roll…", partial(read_status, backend))
    if status and (status.record or status.damage):
        await _offer_to_go_on(main, status)
    elif status:
        await _start(main)


async def _start(main: MainScreen) -> None:
    session, (names, words) = main.session, chosen_live_names(main)
    backend = session.require_backend()

    async def plan(settings: RollSettings, inventory: Inventory | None) -> RollPreview:
        folder = session.launch.journal.state_folder
        return await preview_roll(Scope(names), await read_node_listing(backend), settings, inventory, folder)

    proposed = RollChoice(RollSettings(), "")
    if not backend.target.live:
        # So that the demo can play, whatever is down in its sample. It consents to nothing.
        proposed = RollChoice(RollSettings(str(len(_down(main)) + 3)), "./patch.sh", has_wait=True)
    if agreed := await _agree(main, f"Roll {words}", proposed, plan, _inventory(main)):
        preview, command, _ = agreed
        begin = partial(Roll.start, preview=preview, has_command=bool(command))
        await _run(main, f"Roll {words}", len(names), agreed, begin)


async def _offer_to_go_on(main: MainScreen, status: RollStatus) -> None:
    chosen = await main.app.push_screen_wait(UnfinishedRoll(status))
    if chosen == "resume":
        if status.record is None:
            raise NodeplanError(status.damage)
        await _resume(main, status.record)
    elif chosen and await _confirm_abort(main):
        await main.app.push_screen_wait(Progress("Abort the roll", 1, partial(_abort, main), "Stopped."))


async def _confirm_abort(main: MainScreen) -> bool:
    choices = [
        choice("Leave it", False),
        choice("Abort it", True, "restore replica counts; nodes in progress stay cordoned"),
    ]
    answer = await main.app.push_screen_wait(Picker[bool]("Abort the roll?", choices, is_menu=True))
    return bool(answer)


async def _confirm_ended(main: MainScreen, doubt: str) -> bool:
    choices = [choice("Do not resume", False), choice("It has ended", True, "run it again")]
    return bool(await main.app.push_screen_wait(Picker[bool](doubt, choices, is_menu=True)))


async def _resume(main: MainScreen, record: Record) -> None:
    backend, inventory = main.session.require_backend(), _inventory(main) if record.inventory else None
    require_same_inventory(record, inventory, drops_inventory=False)
    if (doubtful := commands_in_doubt(record)) and not await _confirm_ended(main, doubt_text(doubtful)):
        return

    async def plan(settings: RollSettings, inventory: Inventory | None) -> RollPreview:
        folder = main.session.launch.journal.state_folder
        return await preview_rest(record, await read_node_listing(backend), settings, inventory, folder)

    title = f"Resume the roll {record.id}"
    if agreed := await _agree(
        main, title, RollChoice(record.settings, "", keeps_its_wait(record)), plan, inventory
    ):
        preview, command, _ = agreed
        begin = partial(
            Roll.resume,
            shown=record,
            preview=preview,
            has_command=bool(command),
            ended=[node.name for node in doubtful],
        )
        await _run(main, title, len(record.nodes), agreed, begin)


async def _abort(main: MainScreen, progress: Progress) -> Span:
    backend = main.session.require_backend()
    record = await abort_roll(backend, lambda said: progress.report(said, [(said, Tone.PLAIN)]))
    return "\n".join(report.aborted_lines(record, backend.target.context)), Tone.GOOD


async def _agree(
    main: MainScreen,
    title: str,
    proposed: RollChoice,
    plan: Callable[[RollSettings, Inventory | None], Awaitable[RollPreview]],
    inventory: Inventory | None,
) -> _Agreed | None:
    """No to the waves leads back to the settings."""
    target, ask = main.session.require_backend().target, main.app.push_screen_wait
    while chosen := await ask(
        RollForm(title, proposed, _down(main), is_live=target.live, has_inventory=bool(inventory))
    ):
        proposed, applied = chosen, None if chosen.no_inventory else inventory
        preview = await wait_for(main, "Roll", "Planning the waves…", partial(plan, chosen.settings, applied))
        if preview is None:
            continue
        if await ask(ConfirmRoll(target, preview, chosen.command)):
            if not preview.decision.objections:
                return _Agreed(preview, chosen.command, applied)
            proposed = chosen._replace(settings=chosen.settings.with_flags(preview.decision.flags))
    return None


async def _run(
    main: MainScreen,
    title: str,
    total: int,
    agreed: _Agreed,
    begin: Callable[[Roll], Awaitable[None]],
) -> None:
    backend, (preview, command, inventory) = main.session.require_backend(), agreed
    service = Command(command) if backend.target.live else _play
    tools = RollTools(backend, main.session.launch.journal, service, inventory)
    await main.app.push_screen_wait(
        RollProgress(title, total, main.session, preview.waves, tools, begin, by_hand=not command)
    )


async def _play(job: Job) -> None:
    await asyncio.sleep(_PLAYED_SECONDS)


def _inventory(main: MainScreen) -> Inventory | None:
    return None if isinstance(main.session.file_error, NoInventory) else main.session.require_inventory()


def _down(main: MainScreen) -> list[str]:
    nodes = main.session.fleet.nodes.values()
    return [node.name for node in nodes if node.readiness != "Ready" or node.spec.unschedulable]
