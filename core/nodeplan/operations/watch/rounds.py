"""Writing the nodes that have drifted, as far as that needs no consent."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from nodeplan.inventory.diff.step import NodeStep
from nodeplan.operations.watch.events import Applied
from nodeplan.plan.build.builder import build
from nodeplan.plan.build.inputs import NodeListing
from nodeplan.plan.execute.executor import ApplyOptions, Execution
from nodeplan.plan.journal import Journal
from nodeplan.plan.model import Plan
from nodeplan.plan.policy import Refusal
from nodeplan.steps import StepState

_MOST_TRIES = 40
"""Each checks every pod, and a node that joins meanwhile has to wait."""


@dataclass
class Round:
    listing: Callable[[], NodeListing]
    """The cluster as its watch shows it by then."""
    journal: Journal
    options: ApplyOptions
    on_applied: Callable[[Applied], None]
    held: dict[str, str] = field(default_factory=dict)
    """The nodes that were left alone, each with the harm."""
    _tries: int = 0
    _written: list[NodeStep] = field(default_factory=list)

    async def run(self, steps: Plan) -> None:
        """A plan that needs consent is split until the nodes that need none are written."""
        self._tries += 1
        listing = self._with_own_writes(self.listing())
        plan = await build(steps, listing)
        execution = Execution(plan, listing.backend, self.journal, self.options)
        try:
            await execution.approve(just_planned=True)
        except Refusal:
            await self._split(plan)
            return
        try:
            await execution.run()
        finally:
            # A signal must not hide what was written.
            if execution.has_begun:
                self.on_applied(Applied(plan, execution.result))
        applied = {
            result.node for result in execution.result.nodes.nodes if result.state is StepState.APPLIED
        }
        self._written += [step for step in plan.nodes if step.name in applied]

    def _with_own_writes(self, listing: NodeListing) -> NodeListing:
        """The watch may lag, and two halves that are harmful only together would then both pass."""
        nodes = dict(listing.nodes)
        for step in self._written:
            if node := nodes.get(step.name):
                nodes[step.name] = replace(step, before=node).after()
        return dataclasses.replace(listing, nodes=nodes)

    async def _split(self, plan: Plan) -> None:
        harms: dict[str, str] = {}
        for pod in plan.impact.pods:
            if pod.after_seconds is not None:
                harms.setdefault(pod.node, str(pod))
        # A pod is deleted for what its own node gets, whatever the other nodes get.
        rest = self._without(plan.nodes, harms)
        if len(rest) < len(plan.nodes):
            parts = [rest]
        elif len(rest) > 1 and self._tries < _MOST_TRIES:
            parts = [rest[: len(rest) // 2], rest[len(rest) // 2 :]]
        else:
            harm = (
                next(iter(plan.impact.harms), "") or f"{plan.impact.summary}; room is {plan.impact.verdict}"
            )
            parts = [self._without(rest, {step.name: harm for step in rest})]
        for part in filter(None, parts):
            await self.run(replace(plan, nodes=part))

    def _without(self, steps: Sequence[NodeStep], harms: Mapping[str, str]) -> tuple[NodeStep, ...]:
        self.held.update({step.name: harms[step.name] for step in steps if step.name in harms})
        return tuple(step for step in steps if step.name not in harms)
