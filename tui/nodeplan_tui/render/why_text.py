"""Why pods are Pending, as a Document and as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from msgspec import to_builtins
from msgspec.structs import replace

from nodeplan.errors import Location
from nodeplan.inventory.model import Inventory
from nodeplan.inventory.values import Wanted
from nodeplan.kube.node import Field, Node
from nodeplan.scheduling.analysis.never_created import NeverCreated
from nodeplan.scheduling.analysis.why import Explanation
from nodeplan.scheduling.capacity.growth import Growth
from nodeplan.scheduling.framework.obstacles import Cause, Grow, Obstacle, smallest_change
from nodeplan.text import counted, listed
from nodeplan_tui.render.document import Block, Item, Table, Tone, branch, capped
from nodeplan_tui.render.impact_text import scheduler_message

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


def why_json(explanation: Explanation, origins: Origins) -> dict[str, Any]:
    def source(node: str, cause: Cause, key: str) -> dict[str, Any] | None:
        found = origins.find(node, cause, key)
        return found and {"file": str(found[0].file), "line": found[0].line}

    def described(node: str, obstacle: Obstacle) -> dict[str, Any]:
        fields = {
            "cause": obstacle.cause.value,
            "key": obstacle.key,
            "message": obstacle.message,
            "fix": smallest_change([obstacle]),
        }
        return fields | {"source": source(node, obstacle.cause, obstacle.key)}

    plain = ("pod", "workload", "message", "reasons", "short", "fix", "unknown", "autoscaler")
    return {name: getattr(explanation, name) for name in plain} | {
        "workload": str(explanation.workload),
        "autoscaling": to_builtins(explanation.autoscaling),
        "short": list(map(str, explanation.short)),
        "obstacles": [
            {
                "cause": obstacle.cause.value,
                "key": obstacle.key,
                "message": obstacle.message,
                "nodes": len(obstacle.nodes),
            }
            for obstacle in explanation.obstacles
        ],
        "nearest": [
            {"node": near.node, "obstacles": [described(near.node, each) for each in near.obstacles]}
            for near in explanation.nearest
        ],
    }


class Lead(NamedTuple):
    """The subject of a row: the node that comes nearest, and the inventory's line that is in the way."""

    node: str = ""
    location: Location | None = None


def why_verdict(explanations: Sequence[Explanation], uncreated: Sequence[NeverCreated]) -> Item:
    """The count above the explanations. Text has it only when there are none."""
    if not explanations:
        return Item([("No pod is Pending for want of a node.", Tone.CAUTION if uncreated else Tone.GOOD)])
    workloads = counted(len({each.workload for each in explanations}), "workload")
    return Item(
        [(f"{counted(len(explanations), 'pod')} of {workloads} explained", Tone.CAUTION)], in_text=False
    )


def why_document(explanations: Sequence[Explanation], origins: Origins) -> Iterator[Block]:
    """The pods of a workload that have the same answer get it once."""
    for number, (answer, alike) in enumerate(groupby(explanations, lambda each: replace(each, pod=""))):
        pods = [each.pod for each in alike]
        nearest = [_nearest_item(near.node, near.obstacles, origins) for near in answer.nearest]
        leads = [item.subject for item in nearest if isinstance(item.subject, Lead)] or [Lead()]
        lead = Lead(leads[0].node, next((each.location for each in leads if each.location), None))
        count = f"{counted(len(pods), 'pod')} ({listed(pods, 3)})"
        line = [(f"{answer.workload}: ", Tone.STRONG), (count, Tone.CAUTION)]
        yield from [""] if number else ()
        yield Item(line, (answer.workload, pods[0]), (), partial(_details, answer, nearest), True, lead)


def uncreated_document(uncreated: Sequence[NeverCreated]) -> Iterator[Block]:
    rows = [
        [
            (str(each.workload), Tone.STRONG),
            (f"{each.missing:,} of {each.wanted:,}", Tone.CAUTION),
            (each.message, Tone.PLAIN),
        ]
        for each in uncreated
    ]
    if rows:
        table = Table(("WORKLOAD", "MISSING", "WHY"), rows, ("MISSING",), prose=1)
        yield ""
        yield from branch("Pods that were not created", [table])


def growth_document(growth: Growth) -> Iterator[Block]:
    if growth.add:
        helped = listed(sorted(map(str, growth.helped)), 3) or "some of these pods"
        yield ""
        yield Item([(f"Or, for {helped}: ", Tone.MUTED), (f"{Grow(growth.add)}.", Tone.GOOD)])


def _nearest_item(node: str, obstacles: Sequence[Obstacle], origins: Origins) -> Item:
    found = [origins.find(node, obstacle.cause, obstacle.key) for obstacle in obstacles]
    said = (
        obstacle.message + (f" ({origin[0]}: {origin[1]})" if origin else "")
        for obstacle, origin in zip(obstacles, found, strict=True)
    )
    lead = Lead(node, next((origin[0] for origin in found if origin), None))
    return Item([(f"{node}: ", Tone.KEY), ("; ".join(said), Tone.PLAIN)], node, subject=lead)


def _details(answer: Explanation, nearest: Sequence[Item]) -> Iterator[Block]:
    def labelled(label: str, text: object, tone: Tone) -> Item:
        return Item([(f"{label}: ", Tone.MUTED), (str(text), tone)])

    yield answer.message
    yield from (labelled("Short", short, Tone.CAUTION) for short in answer.short)
    if nearest:
        yield from branch("In the way:", capped([*map(str, answer.obstacles)]), is_open=False)
        yield from branch("Nearest:", nearest)
    if answer.fix:
        yield labelled("Smallest change", f"{answer.fix}.", Tone.GOOD)
    if nearest or answer.reasons:
        said = scheduler_message(answer.reasons) if nearest else next(iter(answer.reasons))
        yield labelled("The scheduler says", said, Tone.PLAIN)
    yield from (labelled("Unknown", doubt, Tone.CAUTION) for doubt in answer.unknown)
    if answer.autoscaler:
        yield answer.autoscaler
