"""Cordon, uncordon and drain."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from nodeplan.cluster.pods import Pod
from nodeplan.errors import NodeplanError
from nodeplan.kube.scope import Scope
from nodeplan.nodes.drain.preview import DrainOptions
from nodeplan.plan.build.inputs import NodeListing, read_node_listing
from nodeplan.plan.build.maintenance import build_cordon, build_drain, build_drain_of_staying, build_eviction
from nodeplan.plan.model import Plan
from nodeplan.scheduling.analysis.impact import StayingPods
from nodeplan.text import counted
from nodeplan_tui.app.actions.common import chosen_live_names, planned
from nodeplan_tui.app.actions.running import confirm_and_run
from nodeplan_tui.app.screens.asking import Picker, choice
from nodeplan_tui.app.screens.confirming import ConfirmCordon
from nodeplan_tui.app.screens.confirming_drain import DrainQuestion
from nodeplan_tui.app.screens.dialog import Viewer
from nodeplan_tui.app.screens.main import MainScreen


async def cordon(main: MainScreen) -> None:
    names, words = chosen_live_names(main)
    if plan := await planned(main, "Cordon", partial(build_cordon, Scope(names), cordoned=True)):
        await confirm_and_run(main, ConfirmCordon, "Cordon", words, plan)


async def uncordon(main: MainScreen) -> None:
    names, words = chosen_live_names(main)
    plan = await planned(main, "Uncordon", partial(build_cordon, Scope(names), cordoned=False))
    if plan and plan.has_changes:
        await confirm_and_run(main, ConfirmCordon, "Uncordon", words, plan)
    elif plan:
        main.tell(f"Already uncordoned: {words}.")


async def drain(main: MainScreen) -> None:
    names, words = chosen_live_names(main)
    await _drain(main, words, partial(build_drain, Scope(names)))


async def evict(main: MainScreen) -> None:
    screen = main.app.screen
    if not (isinstance(screen, Viewer) and (pod := screen.outline.subject_of(Pod))):
        raise NodeplanError("Move to a pod first.")
    await _drain(main, pod.full_name, partial(build_eviction, pod), "Evict")


async def _drain(
    main: MainScreen,
    words: str,
    build: Callable[[NodeListing, DrainOptions], Awaitable[Plan]],
    verb: str = "Drain",
) -> None:
    async def plan_with(options: DrainOptions) -> Plan:
        return await build(await read_node_listing(main.session.require_backend()), options)

    if plan := await planned(main, verb, lambda listing: build(listing, DrainOptions())):
        await confirm_and_run(main, DrainQuestion(plan_with), verb, words, plan)


async def offer_to_drain(main: MainScreen, staying: Sequence[StayingPods]) -> None:
    """A NoSchedule taint moves no pod, so nodes that it dedicates are still shared."""
    count = len({pod for group in staying for pod in group.pods})
    pods = counted(count, "pod")
    verbs = "does not tolerate the new taint" if count == 1 else "do not tolerate the new taint"
    choices = [
        choice("Leave them", False, "they go when they are next replaced"),
        choice("Drain them", True, "see first where they would go; other pods stay"),
    ]
    if await main.app.push_screen_wait(Picker[bool](f"{pods} {verbs}", choices, is_menu=True)):
        await _drain(main, f"the {pods} that stayed", partial(build_drain_of_staying, staying))
