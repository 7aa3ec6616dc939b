"""The table of nodes, and of their totals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from nodeplan.errors import NodeplanError
from nodeplan.kube.quantity import spell_amount
from nodeplan.kube.topology import ZONE_LABELS, Grouping, pool_labels
from nodeplan.nodes.report import NodeGroup, NodeReport, grouped
from nodeplan.text import counted, suggestion
from nodeplan_tui.render import node_columns as columns
from nodeplan_tui.render.document import Bar, Block, Cell, Item, Table, Tone, fold, load_tone, percent
from nodeplan_tui.render.node_columns import Column, Loaded
from nodeplan_tui.render.short_names import ShortNames
from nodeplan_tui.render.text import toned_lines, width_of

_Row = TypeVar("_Row")
_ALIASES = {"memory": "mem", "memory-used": "mem-used", "roles": "role", "gpus": "gpu"}
_NOTHING = ("", "?")


def _with_amounts(column: Column[Loaded], resource: str) -> Column[Loaded]:
    """`2.5/4 62%`, where the app draws a bar."""

    def text(row: Loaded) -> str:
        allocatable, requested, _ = row.fullness
        whole = spell_amount(resource, allocatable.get(resource, 0))
        part = "?" if requested is None else spell_amount(resource, requested.get(resource, 0))
        return f"{part}/{whole} {column.text(row):>4}"

    return replace(column, text=text)


_SPELLED = {columns.CPU: _with_amounts(columns.CPU, "cpu"), columns.MEM: _with_amounts(columns.MEM, "memory")}
_LOAD = [_SPELLED.get(column, column) for column in columns.LOAD_COLUMNS]
NODE_COLUMNS: Sequence[Column[NodeReport]] = [
    columns.NAME,
    columns.STATUS,
    *_LOAD,
    columns.ZONE,
    columns.POOL,
    columns.TYPE,
    columns.ROLE,
    columns.TAINTS,
    columns.VERSION,
    columns.AGE,
    columns.CORDONED,
]
_GIVEN_UP = (
    "TAINTS",
    "ROLE",
    "MEM",
    "CPU",
    "AGE",
    "CORDONED",
    "TYPE",
    "VERSION",
    "GPU",
    "MEM-USED",
    "CPU-USED",
)
"""In this order, where a terminal is too narrow. CPU and MEM keep their shares."""


def _of_schedulable(title: str, resource: str) -> Column[NodeGroup]:
    """The share that is requested of the nodes that take new pods, where those are not all."""

    def share(group: NodeGroup) -> float | None:
        is_whole = all(member.node.is_schedulable for member in group.members)
        return None if is_whole else group.schedulable.requested_share(resource)

    return Column(
        title,
        lambda group: "" if share(group) is None else percent(share(group)),
        lambda group: share(group) or 0,
        True,
        True,
    )


def group_columns(label_key: str) -> list[Column[NodeGroup]]:
    def count(title: str, number: Callable[[NodeGroup], int]) -> Column[NodeGroup]:
        return Column(title, lambda group: str(number(group)), number, True, True)

    return [
        Column(
            label_key.rpartition("/")[2].upper(),
            lambda group: "<none>" if group.value is None else group.value or '""',
        ),
        count("NODES", lambda group: len(group.members)),
        count("READY", lambda group: group.ready),
        count("CORDONED", lambda group: group.cordoned),
        *_LOAD,
        _of_schedulable("CPU-SCHEDULABLE", "cpu"),
        _of_schedulable("MEM-SCHEDULABLE", "memory"),
    ]


def column_named(name: str, among: Sequence[Column[_Row]]) -> Column[_Row]:
    """`name` is the first column, whatever its title."""
    by_name = {column.title.lower(): column for column in among} | {"name": among[0]}
    wanted = name.lower().replace("_", "-")
    if found := by_name.get(_ALIASES.get(wanted, wanted)):
        return found
    raise NodeplanError(f"There is no column {name!r}, only {', '.join(by_name)}.{suggestion(name, by_name)}")


def in_order(rows: Sequence[_Row], column: Column[_Row]) -> list[_Row]:
    return sorted(rows, key=column.rank_of, reverse=column.largest_first)


def node_table(
    rows: Sequence[_Row], among: Sequence[Column[_Row]], asked: Sequence[Column[_Row]] = ()
) -> Table:
    """A column that says nothing of any row is left out, unless it was `asked` for."""
    shown = [column for column in among if any(column.text(row) not in _NOTHING for row in rows)]
    shown += asked
    cells = [[(column.text(row), _tone(column, row)) for column in shown] for row in rows]
    numbers = [column.title for column in shown if column.is_number]
    return Table([column.title for column in shown], cells, numbers)


def fitted_table(
    reports: Sequence[NodeReport],
    asked: Sequence[Column[NodeReport]],
    sorted_by: Column[NodeReport],
    width: int,
) -> Table:
    """For a terminal: what it has no room for is left out, so that each node keeps one line."""
    short = ShortNames([report.node.name for report in reports])
    among = {column.title: column for column in NODE_COLUMNS}
    for title in _GIVEN_UP:
        table = node_table(reports, [*among.values()], asked)
        if max(map(width_of, toned_lines(short.in_document([table])))) <= width:
            return table
        if share := next((column for column in _SPELLED if column.title == title), None):
            among[title] = share
        elif title != sorted_by.title:
            del among[title]
    return node_table(reports, [*among.values()], asked)


def _tone(column: Column[_Row], row: _Row) -> Tone:
    if column.share:
        return load_tone(column.share(row))
    is_trouble = column.title == columns.STATUS.title and column.text(row) != "Ready"
    return Tone.CAUTION if is_trouble else Tone.PLAIN


def nodes_page(reports: Sequence[NodeReport], table: Table, warnings: Sequence[str]) -> Iterator[Block]:
    """The table of nodes for a page: after a verdict, and the load by zone and pool."""
    whole = NodeGroup(None, reports)
    states = f"{whole.ready:,} Ready, {whole.cordoned:,} cordoned"
    tone = Tone.GOOD if whole.ready == len(reports) and not whole.cordoned else Tone.CAUTION
    yield Item([(f"{counted(len(reports), 'node')}: ", Tone.STRONG), (states, tone)])
    yield from (Item([(warning, Tone.CAUTION)]) for warning in warnings)
    yield from load_charts(reports)
    if reports:
        yield fold("Nodes", [table], Tone.HEADING)


def load_charts(reports: Sequence[NodeReport]) -> Iterator[Item]:
    """What pods request in each zone and pool, as bars."""
    for by, keys in (("zone", ZONE_LABELS), ("pool", tuple(pool_labels(report.node for report in reports)))):
        groups = grouped(reports, Grouping(keys))
        if any(group.value for group in groups):
            bars = Table((by.upper(), "NODES", "CPU", "MEM"), [*map(_bars, groups)], ("NODES",))
            yield fold(f"Requested, by {by}", [bars], Tone.HEADING)


def _bars(group: NodeGroup) -> list[Cell]:
    shares = map(group.fullness.requested_share, ("cpu", "memory"))
    bars: Iterator[Cell] = (("?", Tone.MUTED) if share is None else Bar(share) for share in shares)
    return [(group.value or "<none>", Tone.PLAIN), (f"{len(group.members):,}", Tone.PLAIN), *bars]
