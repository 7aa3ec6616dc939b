"""The question before a drain, with a box for each flag that its obstacles name."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace

from msgspec import structs
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.widget import Widget
from textual.widgets import Input, Label

from nodeplan.cluster.backend.protocol import Target
from nodeplan.errors import NodeplanError
from nodeplan.kube.duration import parse_duration
from nodeplan.nodes.drain.preview import (
    DELETE_EMPTYDIR_DATA,
    FORCE,
    SKIP_WAIT,
    WAIT_FOR_JOBS,
    DrainAction,
    DrainOptions,
    DrainStep,
)
from nodeplan.plan.model import Plan
from nodeplan.plan.policy import ALLOW_DISRUPTION, SURGE, Consent, Decision, Flag, with_flags
from nodeplan_tui.app.panes.plan_items import plan_items
from nodeplan_tui.app.panes.styles import DRAIN_TONES
from nodeplan_tui.app.screens.confirming import Approval, ConfirmCordon
from nodeplan_tui.app.widgets.fields import Tick
from nodeplan_tui.app.widgets.lines import plain
from nodeplan_tui.render.document import Document, Item, Tone, branch

_FLAG_WORDS = {
    SURGE.option: "Add a replica first",
    "--no-surge": "Move it without a surge",
    WAIT_FOR_JOBS: "Let Jobs finish",
    SKIP_WAIT: "Do not wait for a dead node",
    "--accept": "Accept its harm",
    ALLOW_DISRUPTION.option: "Let workloads go down",
    FORCE: "Lose work for good",
    DELETE_EMPTYDIR_DATA: "Lose emptyDir data",
}


class DrainQuestion:
    """Makes the dialog, and keeps its boxes for when a dry run leads back to it."""

    def __init__(self, plan_with: Callable[[DrainOptions], Awaitable[Plan]]) -> None:
        self.plan_with = plan_with
        self.ticked: dict[Flag, bool] = {}

    def __call__(self, verb: str, what: str, target: Target, proposed: Approval) -> "ConfirmDrain":
        return ConfirmDrain(verb, what, target, proposed, self)


class ConfirmDrain(ConfirmCordon):
    DEFAULT_CSS = "ConfirmDrain #flags { height: auto; max-height: 4; }"
    BINDINGS = [Binding(str(number), f"tick({number})", "Tick a box", show=False) for number in range(1, 10)]

    def __init__(
        self, verb: str, what: str, target: Target, proposed: Approval, question: DrainQuestion
    ) -> None:
        super().__init__(verb, what, target, proposed)
        self._question, self._planned, self._failure = question, proposed.plan, ""
        self._timeout = Input(f"{_drain_of(proposed.plan).options.timeout:g}s", id="timeout", compact=True)
        self._ticks: dict[Flag, Tick] = {}
        self._flags = VerticalScroll(*self._new_ticks(), id="flags", can_focus=False)

    def settings(self) -> Iterable[Widget]:
        yield self._flags
        yield Horizontal(Label("Timeout"), self._timeout, Label("Reason"), self.reason, classes="row")

    def summary(self, plan: Plan) -> str:
        return f"{plan.summary}. {'A drain cordons first' if plan.cordons else 'No node is cordoned'}."

    def details(self, plan: Plan) -> Document:
        order = list(DRAIN_TONES)
        drain = _drain_of(plan)
        # An eviction leaves all other pods alone, which needs no list.
        chosen = (each for each in drain.actions if drain.cordons or not each.pod.skipped)
        pods = sorted(chosen, key=lambda each: order.index(each.action))
        items = [Item([(str(each), DRAIN_TONES[each.action])], each.pod.full_name) for each in pods]
        held = sum(each.action in (DrainAction.REFUSED, DrainAction.BLOCKED) for each in pods)
        # The table of findings, above, has the others.
        shown = {str(finding.workload) for finding in plan.impact.findings if finding.effect.is_grave}
        unshown = (str(each) for each in self._decision(plan).objections if each.subject not in shown)
        obstacles = [Item([(text, Tone.BAD)], text) for text in unshown]
        return [
            *branch("In the way", obstacles + items[:held]),
            *plan_items(plan),
            *branch("Pods", items[held:]),
        ]

    def approval(self) -> Approval:
        try:
            timeout = parse_duration(self._timeout.value.strip())
        except ValueError as error:
            raise NodeplanError(f"Timeout: {error}") from error
        if self._is_outdated:
            raise NodeplanError(self._failure or "Planning again…")
        plan = self._plan_with(structs.replace(self._options, timeout=timeout))
        if flags := self._decision(plan).flags:
            raise NodeplanError(f"It needs {' and '.join(map(str, flags))}: press the number of its box.")
        return Approval(plan, replace(super().approval().options, allow_disruption=self._allows_disruption))

    def action_tick(self, number: int) -> None:
        for tick in list(self._ticks.values())[number - 1 : number]:
            tick.toggle()

    def on_checkbox_changed(self) -> None:
        self._question.ticked, self._failure = {flag: tick.value for flag, tick in self._ticks.items()}, ""
        self.check()
        self.run_worker(self._follow_ticks(), exclusive=True)

    async def _follow_ticks(self) -> None:
        try:
            if self._is_outdated:
                self._planned = await self._question.plan_with(self._options)
        except NodeplanError as error:
            self._failure = str(error)
        else:
            self.describe(self._plan_with(self._options))
            await self._flags.mount_all(self._new_ticks())
        self.check()

    def _new_ticks(self) -> list[Tick]:
        plan, ticked = self._plan_with(self._options), self._question.ticked
        named = [*ticked, *self._decision(plan).flags]
        named += [SURGE] * any(not surge.refusal for surge in _drain_of(plan).unasked_surges)
        named += [Flag(FORCE)] * any(flag.option == WAIT_FOR_JOBS for flag in named)
        order = list(_FLAG_WORDS)
        flags = sorted(set(named) - self._ticks.keys(), key=lambda flag: (order.index(flag.option), flag))
        new = {
            flag: Tick(
                plain(f"{number} {_FLAG_WORDS[flag.option]} ({flag})"), ticked.get(flag, False), compact=True
            )
            for number, flag in enumerate(flags, len(self._ticks) + 1)
        }
        self._ticks |= new
        return list(new.values())

    @property
    def _options(self) -> DrainOptions:
        return with_flags(DrainOptions(), (flag for flag, is_on in self._question.ticked.items() if is_on))

    @property
    def _allows_disruption(self) -> bool:
        return self._question.ticked.get(ALLOW_DISRUPTION, False)

    @property
    def _is_outdated(self) -> bool:
        return _forecast_inputs(self._options) != _forecast_inputs(_drain_of(self._planned).options)

    def _decision(self, plan: Plan) -> Decision:
        return plan.decision(Consent(self._allows_disruption))

    def _plan_with(self, options: DrainOptions) -> Plan:
        return structs.replace(
            self._planned, drain=structs.replace(_drain_of(self._planned), options=options)
        )


def _forecast_inputs(options: DrainOptions) -> tuple[object, ...]:
    """The options that change what a drain does to workloads. The others only give consent."""
    waits = options.wait_for_jobs and (options.wait_for_jobs, options.force)
    return options.surge, options.no_surge, options.skip_wait_for_delete_timeout, waits


def _drain_of(plan: Plan) -> DrainStep:
    assert plan.drain, "it is a drain's plan"
    return plan.drain
