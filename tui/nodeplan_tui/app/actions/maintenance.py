"""Cordon, uncordon and drain."""

from functools import partial

from nodeplan.errors import NodeplanError
from nodeplan.maintenance import eviction as draining
from nodeplan.maintenance.cordon import set_cordon
from nodeplan.maintenance.drain import DrainOptions, Verdict, preview_drain
from nodeplan.maintenance.eviction import DrainEvent, DrainState
from nodeplan.text import counted
from nodeplan_tui.app.actions.common import chosen_live_nodes, wait_for
from nodeplan_tui.app.screens.confirming import Confirm, ConfirmDrain
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.app.screens.working import Progress
from nodeplan_tui.app.widgets.lines import Span, Tone
from nodeplan_tui.app.widgets.outline import Item

_BAD_STATES = (DrainState.FAILED, DrainState.TIMED_OUT, DrainState.LEFT, DrainState.BLOCKED)


async def cordon(main: MainScreen, *, cordoned: bool) -> None:
    backend, verb = main.session.require_backend(), "Cordon" if cordoned else "Uncordon"
    chosen, words = chosen_live_nodes(main)
    nodes = [node for node in chosen if node.spec.unschedulable != cordoned]
    done = f"{verb.lower()}ed"
    if not nodes:
        return main.tell(f"Already {done}: {words}.")

    async def work(progress: Progress) -> Span:
        failures = 0
        for node in nodes:
            try:
                await set_cordon(backend, node, cordoned)
                progress.report(node.name, [(f"{done}  ", Tone.GOOD), (node.name, Tone.STRONG)])
            except NodeplanError as error:
                failures += 1
                progress.report(node.name, [(f"failed  {node.name}: {error}", Tone.ALARM)], is_bad=True)
        summary = f"{counted(len(nodes) - failures, 'node')} {done}"
        return (f"{summary}, {failures:,} failed.", Tone.ALARM) if failures else (f"{summary}.", Tone.GOOD)

    effect = "will take no new pods; running pods stay" if cordoned else "will take new pods again"
    summary = f"{counted(len(nodes), 'node')} {effect}."
    names = [Item([(node.name, Tone.PLAIN)]) for node in nodes]
    if await main.app.push_screen_wait(Confirm(verb, words, backend.target, summary, names, True)):
        await main.app.push_screen_wait(Progress(f"{verb} {words}", len(nodes), work, "Stopped."))
    return None


async def drain(main: MainScreen) -> None:
    backend = main.session.require_backend()
    nodes, words = chosen_live_nodes(main)
    preview = await wait_for(
        main, "Drain", "Reading the pods…", partial(preview_drain, backend, nodes, DrainOptions())
    )
    approved = preview and await main.app.push_screen_wait(ConfirmDrain(words, backend.target, preview))
    if not approved:
        return

    async def work(progress: Progress) -> Span:
        result = await draining.drain(backend, approved, on_progress=partial(_report, progress))
        return result.summary, Tone.GOOD if result.ok else Tone.ALARM

    pods = sum(judged.verdict is not Verdict.SKIP for judged in approved.verdicts)
    stopped = "Stopped. The cordon stays until you press u, and evicted pods do not come back."
    await main.app.push_screen_wait(Progress(f"Drain {words}", pods, work, stopped))
    main.session.refresh()


def _report(progress: Progress, event: DrainEvent) -> None:
    is_bad = event.state in _BAD_STATES
    line = [(str(event), Tone.CAUTION if is_bad else Tone.PLAIN)]
    progress.report(event[:2], line, is_done=event.state is DrainState.GONE, is_bad=is_bad)
