"""Why pods are Pending, as lines of text."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from nodeplan.errors import Location
from nodeplan.inventory.model import Inventory
from nodeplan.inventory.values import Wanted
from nodeplan.kube.node import Field, Node
from nodeplan.scheduling.analysis.why import Explanation
from nodeplan.scheduling.framework.obstacles import Cause, Obstacle, smallest_change
from nodeplan.text import counted, listed
from nodeplan_tui.render.impact_text import capped, scheduler_message

_FIELDS = {Cause.TAINT: Field.TAINT, Cause.LABEL: Field.LABEL}


class Origins:
    """Where an inventory declares what is in a pod's way."""

    def __init__(self, inventory: Inventory | None = None, nodes: Mapping[str, Node] | None = None) -> None:
        self._inventory, self._nodes = inventory, nodes or {}

    def find(self, node: str, cause: Cause, key: str) -> tuple[Location, str] | None:
        """The line that decides about the node's label or taint, and what it does there."""
        field, live = _FIELDS.get(cause), self._nodes.get(node)
        resolved = self._inventory.resolve(node, live) if self._inventory and field else None
        if not (resolved and field):
            return None
        setting = Wanted(resolved.values, resolved.absent).setting(field, key)
        if setting is None:
            return None
        is_applied = live is None or live.values(field).get(key) == (
            None if setting.is_absent else setting.value
        )
        verb = "removes it" if setting.is_absent else f"sets {field.spell(key, setting.value)}"
        return (
            setting.source.location,
            f"{setting.source} {verb}{'' if is_applied else ', which is not applied yet'}",
        )

    def note(self, node: str, obstacle: Obstacle) -> str:
        found = self.find(node, obstacle.cause, obstacle.key)
        return f" ({found[0]}: {found[1]})" if found else ""


def why_json(explanation: Explanation, origins: Origins) -> dict[str, Any]:
    def source(node: str, cause: Cause, key: str) -> dict[str, Any] | None:
        found = origins.find(node, cause, key)
        return found and {"file": str(found[0].file), "line": found[0].line}

    def described(node: str, it: Obstacle) -> dict[str, Any]:
        fields = {"cause": it.cause.value, "key": it.key, "message": it.message, "fix": smallest_change([it])}
        return fields | {"source": source(node, it.cause, it.key)}

    plain = ("pod", "workload", "message", "reasons", "short", "fix", "unknown", "autoscaler")
    return {name: getattr(explanation, name) for name in plain} | {
        "workload": str(explanation.workload),
        "short": list(map(str, explanation.short)),
        "obstacles": [
            {"cause": it.cause.value, "key": it.key, "message": it.message, "nodes": len(it.nodes)}
            for it in explanation.obstacles
        ],
        "nearest": [
            {"node": near.node, "obstacles": [described(near.node, it) for it in near.obstacles]}
            for near in explanation.nearest
        ],
    }


def why_lines(explanations: Sequence[Explanation], origins: Origins | None = None) -> Iterator[str]:
    """The pods of a workload that have the same answer get it once."""
    for number, (answer, alike) in enumerate(groupby(explanations, lambda it: replace(it, pod=""))):
        pods = [it.pod for it in alike]
        if number:
            yield ""
        yield f"{answer.workload}: {counted(len(pods), 'pod')} ({listed(pods, 3)})"
        yield from explanation_lines(answer, origins or Origins())


def explanation_lines(answer: Explanation, origins: Origins) -> Iterator[str]:
    yield f"  {answer.message}"
    yield from (f"  Short: {it}" for it in answer.short)
    if answer.nearest:
        yield "  In the way:"
        yield from capped(list(map(str, answer.obstacles)), "    ")
        yield "  Nearest:"
        for near in answer.nearest:
            found = (it.message + origins.note(near.node, it) for it in near.obstacles)
            yield f"    {near.node}: {'; '.join(found)}"
    if answer.fix:
        yield f"  Smallest change: {answer.fix}."
    if answer.nearest:
        yield f"  The scheduler says: {scheduler_message(answer.reasons)}"
    elif answer.reasons:
        yield f"  The scheduler says: {next(iter(answer.reasons))}"
    yield from (f"  Unknown: {doubt}" for doubt in answer.unknown)
    if answer.autoscaler:
        yield f"  An autoscaler may add nodes: {answer.autoscaler}."
