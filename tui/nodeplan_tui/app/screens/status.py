"""The lines above the panes: where the app is connected, the totals, and anything that is wrong."""

from collections.abc import Iterable, Iterator

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Static

from nodeplan.cluster.connect import dump_notes
from nodeplan.inventory.diff.live_diffs import LiveDiffs
from nodeplan.inventory.diff.node_diff import SyncState
from nodeplan.inventory.locate import NoInventory, SeveralClusters
from nodeplan.text import counted
from nodeplan_tui.app.panes.styles import SYNC_MARKS
from nodeplan_tui.app.state.readings import Readings
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.lines import content, flowed, plain
from nodeplan_tui.render.document import Span, Tone, bar, load_tone, percent
from nodeplan_tui.render.text import width_of

_MOST_ERROR_LINES = 3
_LEAST_WIDTH_FOR_BARS = 130


class Status(Vertical):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._lines = {
            name: Static(id=name) for name in ("identity", "load", "totals", "dump", "trouble", "hint")
        }
        self._shown: dict[str, Content] = {}

    def compose(self) -> ComposeResult:
        identity, load, *others = self._lines.values()
        yield from (Horizontal(identity, load, id="top"), *others)

    def on_resize(self) -> None:
        self.repaint()

    def on_mount(self) -> None:
        self.repaint()

    def repaint(self) -> None:
        session, width = self._session, self.app.size.width - 2
        for name, text in {
            "identity": _identity(session),
            "load": content([*_load(session.readings, width)]),
            "totals": content(_totals(session, width)),
            "dump": _dump(session),
            "trouble": plain("\n".join(_troubles(session))),
            "hint": plain(hint) if (hint := _hint(session)) else content(_tour(session, width)),
        }.items():
            if name not in self._shown or not text.is_same(self._shown[name]):
                # Laying the screen out again costs many times more than painting a line.
                keeps_its_size = name in ("load", "totals") and _shape(text) == _shape(
                    self._shown.get(name, Content())
                )
                self._shown[name] = text
                self._lines[name].display = bool(text)
                self._lines[name].update(text, layout=not keeps_its_size)


def _shape(text: Content) -> list[int]:
    return [*map(len, text.plain.split("\n"))]


def _identity(session: Session) -> Content:
    access, target = session.launch.access, session.backend and session.backend.target
    badges = [("MOCK", "$primary") if access.mock else ("LIVE", "$warning")]
    badges += [("READ-ONLY", "$success")] if access.read_only else []
    badges += [("STALE", "$error")] if session.fleet.interruption and session.fleet.plans else []
    names: list[Span] = []
    if session.inventory:
        names += [("cluster ", Tone.MUTED), (f"{session.inventory.cluster}  ", Tone.STRONG)]
    names += [("context ", Tone.MUTED), (target.context if target else access.context or "none", Tone.STRONG)]
    shown = [part for word, colour in badges for part in ((f" {word} ", f"bold auto on {colour}"), " ")]
    return Content.assemble(("nodeplan ", Tone.HEADING.value), *shown, content(names))


def _dump(session: Session) -> Content:
    """What was read of a dump. A sample, which is whole and has no time, needs no such line."""
    backend = session.backend
    if not (backend and backend.coverage and backend.coverage.known is not None):
        return plain("")
    summary, *warnings = dump_notes(backend, 2)
    return content([(summary, Tone.MUTED), *((f"\n{warning}", Tone.CAUTION) for warning in warnings[:1])])


def _load(readings: Readings, width: int) -> Iterator[Span]:
    """What pods request of the nodes that take pods."""
    fullness = readings.schedulable
    for title, resource in (("CPU", "cpu"), ("MEM", "memory")):
        if fullness.requested is None or (share := fullness.requested_share(resource)) is None:
            continue
        yield f"  {title} ", Tone.MUTED
        if width >= _LEAST_WIDTH_FOR_BARS:
            yield from (*bar(share, 8), (" ", Tone.PLAIN))
        yield percent(share), load_tone(share)
        if width >= _LEAST_WIDTH_FOR_BARS:
            free = max(fullness.allocatable[resource] - fullness.requested[resource], 0)
            yield (
                f" ({free // 1000:,} free)" if resource == "cpu" else f" ({free >> 30:,}Gi free)",
                Tone.MUTED,
            )


def _tour(session: Session, width: int) -> list[Span]:
    steps = [[(key, Tone.HEADING), (f" {words}", Tone.PLAIN)] for key, words in session.launch.tour]
    return flowed([[("Try", Tone.STRONG)], *steps], width) if steps else []


def _totals(session: Session, width: int) -> list[Span]:
    """Where they do not fit on one line, the count of nodes in sync is the one to do without."""
    fleet = session.fleet
    first, states = (
        [*_size(fleet), *_harm(session), *_health(session.readings)],
        list(SyncState) if session.inventory else [],
    )
    for shown in (states, [state for state in states if state is not SyncState.IN_SYNC]):
        line = flowed(([span] for span in (*first, *_sync_totals(fleet, shown), *_modes(session))), width)
        if width_of(line) <= width:
            break
    return line


def _size(fleet: LiveDiffs) -> Iterator[Span]:
    yield counted(len(fleet.nodes), "node") + ("" if fleet.is_listed else " so far"), Tone.STRONG


def _health(readings: Readings) -> Iterator[Span]:
    if readings.not_ready:
        yield f"{len(readings.not_ready):,} NotReady", Tone.ALARM
    if readings.under_pressure:
        yield f"{len(readings.under_pressure):,} under pressure", Tone.CAUTION
    if readings.overloaded:
        yield f"{len(readings.overloaded):,} overloaded", Tone.ALARM
    if readings.live and readings.has_pods and (pending := len(readings.live.pending)):
        yield f"{counted(pending, 'pod')} Pending", Tone.CAUTION


def _sync_totals(fleet: LiveDiffs, states: Iterable[SyncState]) -> Iterator[Span]:
    for state in states:
        if fleet.totals[state]:
            sign, tone = SYNC_MARKS[state]
            yield f"{sign} {fleet.totals[state]:,} {state}", tone


def _modes(session: Session) -> Iterator[Span]:
    planner = session.fleet.planner
    if planner and planner.adopt:
        yield "= adopting", Tone.KEY
    if planner and planner.prune_orphans:
        yield "- pruning orphans", Tone.KEY


def _harm(session: Session) -> Iterator[Span]:
    impact = session.analysis.impact
    if impact and impact.pods:
        yield f"! plan harms {counted(len(impact.pods), 'pod')}", Tone.ALARM
    elif impact and impact.may_hide_harm:
        yield "! impact unknown", Tone.ALARM


def _troubles(session: Session) -> Iterator[str]:
    file_error, connection_error = session.file_error, session.connection_error
    if file_error and not isinstance(file_error, NoInventory):
        kept = "Showing the last good inventory. " if session.inventory else ""
        yield f"{_first_lines(str(file_error))}\n{kept}Apply is off until the file is fixed and saved."
    if connection_error and str(connection_error) != str(file_error):
        advice = "Press ctrl+r to try again, or x to switch."
        yield f"{connection_error.title}: {_first_lines(str(connection_error))} {advice}"
    elif error := session.fleet.interruption:
        state = "This view is stale" if session.fleet.plans else error.title
        yield f"{state}: {_first_lines(str(error))} Trying again by itself."
    elif cause := session.readings.pods_error:
        yield f"Pods cannot be read, so load is not shown: {_first_lines(cause)}"
    if session.watch_error:
        yield str(session.watch_error)


def _hint(session: Session) -> str:
    if isinstance(session.file_error, SeveralClusters):
        return "This project has several clusters. Press x to choose one."
    if isinstance(session.file_error, NoInventory):
        if session.inventory:
            return "The inventory's file is gone. Apply is off until it is back."
        return "No inventory here. Press I to import one from the cluster."
    return ""


def _first_lines(text: str) -> str:
    lines = text.split("\n")
    more = [f"… and {len(lines) - _MOST_ERROR_LINES:,} more: see nodeplan validate."]
    return "\n".join(lines if len(lines) <= _MOST_ERROR_LINES + 1 else lines[:_MOST_ERROR_LINES] + more)
