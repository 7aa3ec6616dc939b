"""The answer of `check`."""

from collections.abc import Iterator, Mapping
from typing import Any

from nodeplan.cluster.pods import WorkloadKey
from nodeplan.scheduling.analysis.check import Checkup, Trigger
from nodeplan.scheduling.findings.model import Harm, count_effects
from nodeplan.text import counted
from nodeplan_tui.render.document import Block, Item, Tone, fold, notes
from nodeplan_tui.render.findings import findings_table, remark_items


def check_document(
    checkup: Checkup, teams: Mapping[WorkloadKey, str], *, is_grouped: bool = False
) -> Iterator[Block]:
    findings = [each.finding for each in checkup.weaknesses]
    verdict = count_effects(findings), Tone.ALARM if checkup.reaches(Harm.BLOCKED) else Tone.CAUTION
    if not findings:
        verdict = (
            ("none in what could be checked", Tone.CAUTION) if checkup.not_checked else ("none", Tone.GOOD)
        )
    yield Item([("Weaknesses: ", Tone.STRONG), verdict], "verdict")
    tried = (counted(checkup.tried[trigger], trigger.words) for trigger in Trigger)
    accepted = f" {counted(checkup.accepted, 'finding')} accepted." if checkup.accepted else ""
    yield from notes(f"Tried {', '.join(tried)}.{accepted}", Tone.MUTED)
    when = {id(each.finding): each.when for each in checkup.weaknesses}
    table = findings_table(
        findings, lambda finding: teams[finding.workload], {"WHEN": lambda finding: when[id(finding)]}
    )
    for team, own in table.by_group().items() if findings and is_grouped else ():
        yield ""
        yield fold(team, [own], Tone.HEADING)
    if findings and not is_grouped:
        yield ""
        yield table
    if remarks := [*checkup.notes, *checkup.not_checked]:
        yield ""
        yield from remark_items(remarks)


def check_json(checkup: Checkup, teams: Mapping[WorkloadKey, str]) -> dict[str, Any]:
    return {
        "version": 1,
        "findings": [each.as_json() | {"team": teams[each.finding.workload]} for each in checkup.weaknesses],
        "accepted": checkup.accepted,
        "tried": {trigger.value: checkup.tried[trigger] for trigger in Trigger},
        "notes": list(checkup.notes),
        "not_checked": list(checkup.not_checked),
    }
