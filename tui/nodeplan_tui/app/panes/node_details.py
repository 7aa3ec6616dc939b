"""The parts of a node's own screen."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from functools import partial

from nodeplan.cluster.budgets import Budgets
from nodeplan.cluster.health.conditions import is_fault
from nodeplan.cluster.health.events import NodeEvent
from nodeplan.cluster.health.load import Amounts, Fullness, amounts
from nodeplan.cluster.pods import Pod
from nodeplan.kube.node import Node, NodeCondition
from nodeplan.kube.quantity import spell_amount
from nodeplan.kube.resources import DISRUPTION_BUDGETS
from nodeplan.nodes.drain.preview import DrainAction, PodAction, Previewer
from nodeplan.text import counted, numeric_order
from nodeplan_tui.app.panes.styles import DRAIN_TONES, shortened
from nodeplan_tui.render.document import Item, Span, Table, Tone, bar, branch, load_tone, notes, percent
from nodeplan_tui.render.node_columns import age, age_of
from nodeplan_tui.render.text import table_lines

_LATEST_EVENTS = 5
_LEAST_WIDTH_FOR_OWNERS = 120
_LEAST_WIDTH_FOR_CAPACITY = 90
_OVER, _LEAST_NOTABLE = 2, {"cpu": 250, "memory": 2**28}
"""A pod's usage stands out from so many times its request, unless it is less than these."""
_FIRST_RESOURCES = ("cpu", "memory", "pods")


def moment(when: datetime) -> str:
    return f"{age_of(when)} ago ({when.astimezone():%Y-%m-%d %H:%M:%S})"


def condition_items(node: Node) -> Iterator[Item]:
    """Faults come first, and open to their messages."""
    conditions = sorted(node.status.conditions, key=lambda each: (not is_fault(each), each.type != "Ready"))
    if not conditions:
        yield from notes("None: no kubelet has reported for this node.", Tone.CAUTION)
        return
    table = Table(["TYPE", "STATUS", "FOR", "REASON"], [*map(_condition_cells, conditions)])
    heading, *lines = table_lines(table)
    yield Item([("  ", Tone.PLAIN), *heading], "heading")
    for condition, line in zip(conditions, lines, strict=True):
        details = partial(_condition_details, condition)
        yield Item(line, condition.type, children=details, is_open=is_fault(condition))


def _condition_cells(condition: NodeCondition) -> list[Span]:
    tone = Tone.ALARM if is_fault(condition) else Tone.PLAIN
    since = age_of(condition.last_transition_time), Tone.MUTED
    return [(condition.type, tone), (condition.status, tone), since, (condition.reason, tone)]


def _condition_details(condition: NodeCondition) -> Iterator[Item]:
    yield from notes(shortened(condition.message)) if condition.message else ()
    if since := condition.last_transition_time:
        yield Item([(f"Since {since.astimezone():%Y-%m-%d %H:%M:%S}", Tone.MUTED)], "since")


def event_items(events: Sequence[NodeEvent]) -> Iterator[Item]:
    def item(index: int, event: NodeEvent) -> Item:
        tone = Tone.CAUTION if event.is_warning else Tone.PLAIN
        repeats = f" ({event.times:,} times)" if event.times > 1 else ""
        line = [
            (f"{age_of(event.time):>4}  ", Tone.MUTED),
            (f"{'! ' if event.is_warning else ''}{event.reason}  ", tone),
            (shortened(event.message.strip()), Tone.PLAIN),
            (f"{repeats}  {event.source}".rstrip(), Tone.MUTED),
        ]
        return Item(line, index)

    items = [item(index, event) for index, event in enumerate(events)]
    yield from items[:_LATEST_EVENTS] or notes(
        "None. The API server keeps them for about an hour.", Tone.MUTED
    )
    earlier = items[_LATEST_EVENTS:]
    yield from branch(counted(len(earlier), "earlier event"), earlier, is_open=False, key="earlier")


def load_items(fullness: Fullness) -> Iterator[Item]:
    """Bars for what is requested, and beside them for what is used."""
    shares = {
        "requested": fullness.requested_share,
        **({"used": fullness.used_share} if fullness.used else {}),
    }
    for title, resource in (("CPU", "cpu"), ("MEM", "memory")):
        line: list[Span] = [(f"{title} ", Tone.STRONG)]
        for words, share_of in shares.items():
            share = share_of(resource)
            line += [
                (" ", Tone.PLAIN),
                *bar(share, 16),
                (f" {percent(share):>4}", load_tone(share)),
                (f" {words}  ", Tone.MUTED),
            ]
        yield Item(line, title)


def resource_items(node: Node, fullness: Fullness, pods: Collection[Pod], width: int) -> Iterator[Item]:
    try:
        capacity, allocatable = amounts(node.status.capacity), node.allocatable()
    except ValueError as error:
        yield from notes(f"The node's resources cannot be read: {error}", Tone.CAUTION)
        return
    limits = Counter[str]()
    for pod in pods:
        limits.update(dict(pod.limits) if pod.is_held else {})
    requested, used = fullness.requested, fullness.used

    def part(resource: str, amount: int, *, is_toned: bool = True) -> Span:
        share = amount / allocatable[resource] if allocatable.get(resource) else None
        text = spell_amount(resource, amount) + ("" if share is None else f" {percent(share):>4}")
        return text, load_tone(share) if is_toned else Tone.PLAIN

    def row(name: str) -> list[Span]:
        unknown, nothing = ("?", Tone.MUTED), ("", Tone.PLAIN)
        limit = nothing if name == "pods" else part(name, limits[name], is_toned=False)
        return [
            (name, Tone.KEY),
            (spell_amount(name, capacity.get(name, 0)), Tone.PLAIN),
            (spell_amount(name, allocatable.get(name, 0)), Tone.PLAIN),
            *((unknown, unknown) if requested is None else (part(name, requested.get(name, 0)), limit)),
            *([part(name, used[name]) if name in used else nothing] if used else []),
        ]

    present = {name for each in (capacity, allocatable, requested or {}) for name in each if each[name]}
    names = [*_FIRST_RESOURCES, *sorted(present.difference(_FIRST_RESOURCES))]
    titles = ["RESOURCE", "CAPACITY", "ALLOCATABLE", "REQUESTS", "LIMITS", *(["USED"] if used else [])]
    shown = [
        at for at, title in enumerate(titles) if title != "CAPACITY" or width >= _LEAST_WIDTH_FOR_CAPACITY
    ]
    rows = [[cells[at] for at in shown] for cells in map(row, names)]
    lines = table_lines(Table([titles[at] for at in shown], rows, numbers=titles[1:]), width)
    yield from (Item(line, key) for key, line in zip(["heading", *names], lines, strict=True))


def system_items(node: Node) -> Iterator[Item]:
    info, created = node.status.node_info, node.metadata.creation_timestamp
    facts = {
        "Kubelet": info.kubelet_version,
        "Runtime": info.container_runtime_version,
        "OS image": info.os_image,
        "Kernel": info.kernel_version,
        "Platform": "/".join(filter(None, [info.operating_system, info.architecture])),
        "Boot ID": info.boot_id,
        "Addresses": ", ".join(f"{address.address} ({address.type})" for address in node.status.addresses),
        "Created": moment(created) if created else "",
    }
    return _fact_items({name: fact for name, fact in facts.items() if fact}, 11)


def _fact_items(facts: dict[str, str], width: int) -> Iterator[Item]:
    return (Item([(name.ljust(width), Tone.MUTED), (facts[name], Tone.PLAIN)], name) for name in facts)


class PodOrder(StrEnum):
    CPU = "cpu"
    MEMORY = "memory"
    NAME = "name"


def pod_items(
    previewer: Previewer, pods: Collection[Pod], usage: Mapping[str, Amounts], order: PodOrder, width: int
) -> Iterator[Item]:
    """A node's pods, the largest first: by what they use, or without metrics by what they request."""

    def size(pod: Pod) -> int:
        return (usage.get(pod.full_name, {}) if usage else dict(pod.requests)).get(order, 0)

    ordered = sorted(pods, key=lambda pod: (-size(pod), numeric_order(pod.full_name)))
    budgets = previewer.state.budgets if previewer.state.has(DISRUPTION_BUDGETS) else None
    # In the order of a drain, which decides who gets a budget's last eviction.
    drained = previewer.actions(sorted(pods, key=lambda pod: pod.full_name))
    actions = {each.pod.full_name: each for each in drained}
    cells = [
        _pod_cells(pod, actions[pod.full_name], budgets, usage.get(pod.full_name, {})) for pod in ordered
    ]
    left_out = [] if usage else ["CPU-USED", "MEM-USED"]
    if width < _LEAST_WIDTH_FOR_OWNERS:
        left_out += ["AGE", "OWNER", "BUDGET", *(["RESTARTS", "DRAIN"] if usage else [])]
    titles = [title for title in cells[0] if title not in left_out]
    numbers = [title for title in titles if title.startswith(("CPU", "MEM", "RESTARTS", "AGE"))]
    heading, *lines = table_lines(
        Table(titles, [[row[title] for title in titles] for row in cells], numbers), width
    )
    yield Item([("  ", Tone.PLAIN), *heading], "heading")
    for pod, line in zip(ordered, lines, strict=True):
        details = partial(_pod_details, pod, actions[pod.full_name], budgets)
        yield Item(line, pod.full_name, children=details, subject=pod)


def _is_in_trouble(pod: Pod) -> bool:
    return not pod.ready and pod.phase != "Succeeded"


def _pod_status(pod: Pod) -> str:
    if pod.terminating:
        return "Terminating"
    return pod.waiting or ("NotReady" if pod.phase == "Running" and not pod.ready else pod.phase)


def _owner(pod: Pod) -> str:
    return f"{pod.workload.kind}/{pod.workload.name}" if pod.controller else "none"


def _budget_words(pod: Pod, budgets: Budgets | None) -> str:
    if budgets is None:
        return "?"
    return ", ".join(f"{budget.name} allows {budget.allowed:,}" for budget in budgets.covering(pod))


def _pod_cells(pod: Pod, drain: PodAction, budgets: Budgets | None, used: Amounts) -> dict[str, Span]:
    requests = dict(pod.requests)
    is_unsure = budgets is None and drain.action is DrainAction.EVICT

    def use(resource: str) -> Span:
        if resource not in used:
            return "", Tone.PLAIN
        is_over = used[resource] > max(_OVER * requests.get(resource, 0), _LEAST_NOTABLE[resource])
        # To the mebibyte: usage is seldom a round number.
        amount = used[resource] if resource == "cpu" else round(used[resource] / 2**20) * 2**20
        return spell_amount(resource, amount), Tone.ALARM if is_over else Tone.STRONG

    return {
        "POD": (pod.full_name, Tone.PLAIN),
        "STATUS": (_pod_status(pod), Tone.BAD if _is_in_trouble(pod) else Tone.PLAIN),
        "RESTARTS": (str(pod.restarts), Tone.CAUTION if pod.restarts else Tone.MUTED),
        "CPU-USED": use("cpu"),
        "CPU-REQ": (spell_amount("cpu", requests.get("cpu", 0)), Tone.PLAIN),
        "MEM-USED": use("memory"),
        "MEM-REQ": (spell_amount("memory", requests.get("memory", 0)), Tone.PLAIN),
        "DRAIN": (drain.verb + "?" * is_unsure, DRAIN_TONES[drain.action]),
        "AGE": (age(time.time() - pod.created) if pod.created else "", Tone.MUTED),
        "OWNER": (_owner(pod), Tone.PLAIN),
        "BUDGET": (_budget_words(pod, budgets), Tone.PLAIN),
    }


def _pod_details(pod: Pod, drain: PodAction, budgets: Budgets | None) -> Iterator[Item]:
    def spelled(pairs: Sequence[tuple[str, int]]) -> str:
        return ", ".join(f"{name} {spell_amount(name, amount)}" for name, amount in pairs) or "none"

    facts = {
        "Pod": pod.full_name,
        "Owner": _owner(pod),
        "Phase": f"{pod.phase}, {pod.ready_containers} of {counted(pod.containers, 'container')} ready",
        "Restarts": str(pod.restarts),
        "Requests": pod.needs.unreadable or spelled(pod.requests),
        "Limits": spelled(pod.limits),
        "Budget": _budget_words(pod, budgets) or "none",
        "Drain": f"{drain.verb}: {drain.reason}",
    }
    return _fact_items(facts, 10)
