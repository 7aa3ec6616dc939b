"""The questions before a cordon and before a drain."""

from collections.abc import Iterable
from dataclasses import replace

import msgspec
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Checkbox, Input, Label

from nodeplan.cluster.backend.protocol import Target
from nodeplan.errors import NodeplanError
from nodeplan.kube.duration import parse_duration
from nodeplan.nodes.drain.step import DELETE_EMPTYDIR_DATA, FORCE, DrainAction, DrainStep
from nodeplan.plan.model import Action, Plan
from nodeplan.text import counted
from nodeplan_tui.app.panes.plan_items import plan_items
from nodeplan_tui.app.panes.styles import DRAIN_TONES
from nodeplan_tui.app.screens.confirming import Approval, Confirm
from nodeplan_tui.app.widgets.outline import Item, branch

_LONGEST_REASON = 500


class Tick(Checkbox):
    """Textual's own shows an X either way, and tells its state by colour alone."""

    @property
    def BUTTON_INNER(self) -> str:  # type: ignore[override]
        return "✓" if self.value else " "


class ConfirmCordon(Confirm):
    """Also of an uncordon."""

    def __init__(self, verb: str, what: str, target: Target, proposed: Approval) -> None:
        super().__init__(verb, what, target, proposed)
        self.reason = Input(
            proposed.options.reason,
            "shift+tab to say why",
            id="reason",
            max_length=_LONGEST_REASON,
            compact=True,
        )

    def settings(self) -> Iterable[Widget]:
        yield Horizontal(Label("Reason"), self.reason, classes="row")

    def summary(self, plan: Plan) -> str:
        nodes = counted(plan.size, "node")
        if plan.action is Action.UNCORDON:
            return f"{nodes} will take new pods again."
        if not plan.has_changes:
            return "Already cordoned. A reason takes the place of the one that is recorded."
        return f"{nodes} will take no new pods; running pods stay."

    def approval(self) -> Approval:
        plan, options = self.proposed
        return Approval(plan, replace(options, reason=self.reason.value.strip()))


class ConfirmDrain(ConfirmCordon):
    def __init__(self, verb: str, what: str, target: Target, proposed: Approval) -> None:
        super().__init__(verb, what, target, proposed)
        options = _drain_of(proposed.plan).options
        self._timeout = Input(f"{options.timeout:g}s", id="timeout", compact=True)
        self._force = Tick(f"Evict pods with no owner ({FORCE})", options.force, compact=True)
        self._empty_dir = Tick(
            f"Lose emptyDir data ({DELETE_EMPTYDIR_DATA})", options.delete_emptydir_data, compact=True
        )

    def settings(self) -> Iterable[Widget]:
        fields = (Label("Timeout"), self._timeout, Label("Reason"), self.reason)
        needed = {flag for pod in _drain_of(self.proposed.plan).pods for flag in pod.needs}
        needed |= {FORCE} if self.proposed.plan.impact.room.preempted_for_good else set()
        ticks = {FORCE: self._force, DELETE_EMPTYDIR_DATA: self._empty_dir}
        yield from (tick for flag, tick in ticks.items() if flag in needed)
        yield Horizontal(*fields, classes="row")

    def summary(self, plan: Plan) -> str:
        return f"{plan.summary}. {'A drain cordons first' if plan.cordons else 'No node is cordoned'}."

    def details(self, plan: Plan) -> Iterable[Item]:
        order = list(DRAIN_TONES)
        pods = sorted(_drain_of(plan).actions, key=lambda each: order.index(each.action))
        items = [Item([(str(it), DRAIN_TONES[it.action])], it.pod.full_name) for it in pods]
        held = sum(it.action in (DrainAction.REFUSED, DrainAction.BLOCKED) for it in pods)
        return [*branch("In the way", items[:held]), *plan_items(plan), *branch("Pods", items[held:])]

    def approval(self) -> Approval:
        try:
            timeout = parse_duration(self._timeout.value.strip())
        except ValueError as error:
            raise NodeplanError(f"Timeout: {error}") from error
        plan = self._plan_with(timeout=timeout)
        if flags := _drain_of(plan).missing_flags or ((FORCE,) if plan.needs_force else ()):
            raise NodeplanError(f"Some pods need {' and '.join(flags)}: shift+tab to the box, then space.")
        if refusal := _drain_of(plan).refusal:
            raise NodeplanError(refusal)
        return super().approval()._replace(plan=plan)

    def on_checkbox_changed(self) -> None:
        self.describe(self._plan_with())
        self.check()

    def _plan_with(self, **more: float) -> Plan:
        plan = self.proposed.plan
        ticked = {"force": self._force.value, "delete_emptydir_data": self._empty_dir.value}
        return plan.draining_with(msgspec.structs.replace(_drain_of(plan).options, **ticked, **more))


def _drain_of(plan: Plan) -> DrainStep:
    assert plan.drain, "it is a drain's plan"
    return plan.drain
