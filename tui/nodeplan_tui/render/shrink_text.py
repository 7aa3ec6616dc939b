"""The answer of `shrink`."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from nodeplan.cluster.backend.protocol import Target
from nodeplan.kube.node import Node
from nodeplan.kube.quantity import spell_amount
from nodeplan.kube.topology import instance_type_of, pool_of, zone_of
from nodeplan.scheduling.capacity.shrink import Shrinkage, Survive
from nodeplan.text import counted, listed
from nodeplan_tui.render.document import Block, Item, Table, Tone, fold, notes
from nodeplan_tui.render.findings import findings_table, load_document, remark_items

_BOUND = "{:,} is a limit, not a plan: it lets pods be cut to any size, and keeps no room for a failure."


def drain_command(answer: Shrinkage, target: Target) -> str:
    flags = [*(["--delete-emptydir-data"] if answer.loses_empty_dirs else []), "--require-room"]
    flags += ["--context", target.context] if target.live else []
    return shlex.join(["nodeplan", "drain", *answer.remove, *flags]) if answer.remove else ""


def shrink_document(answer: Shrinkage, target: Target) -> Iterator[Block]:
    count, total = len(answer.remove), len(answer.state.nodes)
    verdict = f"{count:,} of {counted(total, 'node')} can go" if count else "No node can go"
    bound = f"no plan frees more than {answer.bound:,}" if answer.bound else "no plan frees any"
    yield Item([(verdict, Tone.GOOD if count else Tone.CAUTION), (f"; {bound}", Tone.PLAIN)], "verdict")
    if not answer.is_final:
        yield from notes("The search was stopped. This is the best answer that it had checked.", Tone.CAUTION)
    if answer.survive is Survive.NONE:
        yield "No room is kept for a failure."
    elif count:
        yield f"Losing any one {answer.survive.words} is then no worse than it is now."
    else:
        yield f"Room is kept for the loss of a {answer.survive.words}."
    if count:
        yield from _going(answer, target)
    if answer.keep:
        yield from ("", fold("What keeps the others", _kept(answer), Tone.HEADING))
    if answer.bound > count:
        yield from remark_items([_BOUND.format(answer.bound)])
    yield from remark_items(answer.not_checked)


def _going(answer: Shrinkage, target: Target) -> Iterator[Block]:
    freed = [f"{spell_amount(name, amount)} {name}" for name, amount in answer.freed.items()]
    money = "" if answer.monthly_saving is None else f", and {answer.monthly_saving:,.2f} a month"
    yield f"That frees {', '.join(freed)}{money}."
    yield ""
    yield _nodes_table([answer.state.nodes[name] for name in answer.remove])
    yield ""
    yield from load_document(answer.loads)
    if answer.findings.found:
        yield from ("", fold("While they drain", [findings_table(answer.findings.found)], Tone.HEADING))
    if answer.weaknesses:
        title = f"Losing a {answer.survive.words}, as now"
        yield from ("", fold(title, [findings_table(answer.weaknesses)], Tone.HEADING, is_open=False))
    yield from ("", fold("To drain them", notes(drain_command(answer, target), Tone.KEY), Tone.HEADING))


def _nodes_table(nodes: Sequence[Node]) -> Table:
    columns = {"POOL": pool_of, "TYPE": instance_type_of, "ZONE": zone_of}
    columns = {title: value for title, value in columns.items() if any(map(value, nodes))}
    groups = defaultdict(list)
    for node in nodes:
        groups[tuple(value(node) for value in columns.values())].append(node.name)
    rows = [
        [
            *((value, Tone.PLAIN) for value in group),
            (f"{len(names):,}", Tone.STRONG),
            (listed(names, 8), Tone.PLAIN),
        ]
        for group, names in sorted(groups.items())
    ]
    return Table((*columns, "GO", "NODES"), rows, ("GO",), prose=1)


def _kept(answer: Shrinkage) -> Iterator[Block]:
    for keeper, names in answer.keep.items():
        lead = f"{len(names):,} {'is' if len(names) == 1 else 'are'} kept by {keeper}"
        yield Item([(lead, Tone.PLAIN), (f" ({listed(names, 3)})", Tone.MUTED)])


def shrink_json(answer: Shrinkage, target: Target) -> dict[str, Any]:
    keep = [
        {
            "cause": keeper.cause.value,
            "workload": keeper.workload and str(keeper.workload),
            "message": f"kept by {keeper}",
            "nodes": list(names),
        }
        for keeper, names in answer.keep.items()
    ]
    return {
        "version": 1,
        "remove": list(answer.remove),
        "bound": answer.bound,
        "keep": keep,
        "survive": answer.survive.value,
        "complete": answer.is_final,
        "freed": {name: spell_amount(name, amount) for name, amount in answer.freed.items()},
        "monthly_saving": answer.monthly_saving,
        "load": msgspec.to_builtins(answer.loads),
        "command": drain_command(answer, target),
        "findings": [finding.as_json() for finding in answer.findings],
        "not_checked": answer.not_checked,
        "findings_after_loss": [finding.as_json() for finding in answer.weaknesses],
    }
