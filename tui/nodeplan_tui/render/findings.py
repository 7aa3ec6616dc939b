"""What every answer about a change leads with: a verdict, the table of findings, and load as bars."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from nodeplan.cluster.pods import WorkloadKey
from nodeplan.scheduling.findings.model import WHOLE_CLUSTER, Finding, Findings, Harm
from nodeplan.scheduling.simulator.room import Load, Loads, Room, Verdict
from nodeplan.text import listed
from nodeplan_tui.render.document import Bar, Block, Cell, Item, Line, Span, Table, Tone, fold, notes

_EFFECT_TONES = {
    Harm.LOST: Tone.ALARM,
    Harm.DOWN: Tone.ALARM,
    Harm.BLOCKED: Tone.BAD,
    Harm.INTERRUPTED: Tone.CAUTION,
    Harm.DEGRADED: Tone.CAUTION,
    Harm.UNKNOWN: Tone.KEY,
}


def verdict(findings: Findings, room: Room | None = None) -> Span:
    """`1 down, 31 unaffected`. Where no finding shows a doubt about room, the verdict does."""
    if findings.found:
        return findings.summary, Tone.ALARM if findings.is_grave else Tone.CAUTION
    if room and room.verdict is not Verdict.FITS:
        return room.summary, Tone.CAUTION
    if findings.not_checked:
        return "no harm found in what could be checked", Tone.CAUTION
    return "no workload is harmed", Tone.GOOD


def findings_document(subject: str, findings: Findings, room: Room | None = None) -> Iterator[Block]:
    """The verdict on `subject`, such as `If web-1 fails`, over the findings."""
    yield Item([(f"{subject}: ", Tone.STRONG), verdict(findings, room)], "verdict")
    if findings.found:
        yield from ("", findings_table(findings.found))
    yield from unchecked_items(findings)


def unchecked_items(findings: Findings) -> list[Item]:
    return remark_items(findings.not_checked)


def remark_items(sentences: Iterable[str]) -> list[Item]:
    return [item for sentence in sentences for item in notes(sentence, Tone.MUTED)]


def findings_table(
    findings: Sequence[Finding],
    team_of: Callable[[Finding], str] = lambda finding: finding.workload.namespace,
    more: Mapping[str, Callable[[Finding], str]] | None = None,
) -> Table:
    """A row for each finding, with `more` columns before WHY. A page groups the rows by team."""
    kinds = Counter(workload.full_name for workload in {finding.workload for finding in findings})
    columns = more or {}

    def name(workload: WorkloadKey) -> str:
        if workload == WHOLE_CLUSTER:
            return "any"
        return workload.full_name if kinds[workload.full_name] == 1 else str(workload)

    def row(finding: Finding) -> list[Cell]:
        ready = "" if finding.workload == WHOLE_CLUSTER else f"{finding.ready:,} → {finding.ready_after:,}"
        return [
            (finding.effect.value, _EFFECT_TONES[finding.effect]),
            (name(finding.workload), Tone.STRONG),
            (ready, Tone.PLAIN),
            *((text(finding), Tone.PLAIN) for text in columns.values()),
            (finding.why, Tone.PLAIN),
            (_fix(finding), Tone.KEY),
        ]

    titles = "EFFECT", "WORKLOAD", "READY", *columns, "WHY", "FIX"
    teams = [team_of(finding) or "No team" for finding in findings]
    return Table(
        titles, [*map(row, findings)], ("READY",), prose=2, groups=teams, subjects=findings, has_details=True
    )


def finding_details(finding: Finding) -> Iterator[Line]:
    """What a row of the table may have had to cut, and its nodes."""
    for title, text, tone in (
        ("Why", finding.why, Tone.PLAIN),
        ("Fix", _fix(finding), Tone.KEY),
        ("Nodes", listed(finding.nodes, 4), Tone.PLAIN),
    ):
        if text:
            yield [(f"{title:7}", Tone.MUTED), (text, tone)]


def _fix(finding: Finding) -> str:
    fix = str(finding.fix or "")
    return fix[:1].upper() + fix[1:]


def load_document(loads: Loads, *, is_changed: bool = True, after: str = "AFTER") -> Iterator[Item]:
    """Requests over allocatable for each grouping, such as `zone`. Text has only the first."""
    for place, (by, groups) in enumerate(loads.items()):
        titles = (
            ("NODES", "CPU NOW", f"CPU {after}", "MEM NOW", f"MEM {after}")
            if is_changed
            else ("NODES", "CPU", "MEM")
        )
        table = Table(
            (by.upper(), *titles), [[*_load_cells(load, is_changed)] for load in groups], ("NODES",)
        )
        yield fold(f"Requested on schedulable nodes, by {by}", [table], Tone.HEADING, in_text=not place)


def _load_cells(load: Load, is_changed: bool) -> Iterable[Cell]:
    shown = (load.now, load.after) if is_changed else (load.now,)
    yield load.name or "<none>", Tone.PLAIN
    yield " → ".join(f"{each.nodes:,}" for each in shown), Tone.PLAIN
    for share in (*(each.cpu for each in shown), *(each.memory for each in shown)):
        yield ("—", Tone.MUTED) if share is None else Bar(share)
