"""Whether a change may go on, and if not, why and with which flags. Every front end asks `decide`."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from nodeplan.cluster.pods import WorkloadKey
from nodeplan.errors import NodeplanError
from nodeplan.kube.duration import parse_duration
from nodeplan.nodes.drain.preview import DELETE_EMPTYDIR_DATA, FORCE, SKIP_WAIT, WAIT_FOR_JOBS, DrainStep
from nodeplan.scheduling.analysis.impact import Impact
from nodeplan.scheduling.findings.model import Finding, FindingCause, Findings, Harm
from nodeplan.scheduling.simulator.room import Room, Verdict
from nodeplan.text import counted, listed, printable

_Options = TypeVar("_Options", bound=Struct)
_MOST_ACCEPTS = 5
"""With more workloads that go down, --allow-disruption is advised for all of them."""
_MOST_LISTED = 50
ROOM = "Room"
"""The subject of an objection that is about room, and not about one workload."""


class Flag(NamedTuple):
    option: str
    value: str = ""

    def __str__(self) -> str:
        return shlex.join(filter(None, self))


ALLOW_DISRUPTION, SURGE = Flag("--allow-disruption"), Flag("--surge")


def with_flags(options: _Options, flags: Iterable[Flag]) -> _Options:
    """The options as if these flags had been typed too. A flag that is not one of theirs is left out."""
    for option, text in flags:
        name = option.removeprefix("--").replace("-", "_")
        value: object
        match getattr(options, name, None):
            case None:
                continue
            case bool():
                value = True
            case tuple(earlier):
                value = (*earlier, Verdict(text) if name == "accept_room" else text)
            case str():
                value = text
            case _:
                value = parse_duration(text)
        options = replace(options, **{name: value})
    return options


class Consent(NamedTuple):
    """The flags that count besides those of a drain."""

    allow_disruption: bool = False
    require_room: bool = False
    accept_room: Collection[Verdict] | None = None
    """None except in a roll, which alone stops at a shortage."""


class Objection(NamedTuple):
    subject: str
    """A workload, as in `Deployment shop/web`, or else what the objection is about."""
    message: str
    flags: tuple[Flag, ...] = ()
    """What gets past it, if anything does."""
    only_tries: bool = False
    """Whether the flags start a drain that cannot finish until the cause is fixed."""
    is_down: bool = False

    @property
    def needs_fixing(self) -> bool:
        return self.only_tries or not self.flags

    def __str__(self) -> str:
        flags = " ".join(map(str, self.flags))
        way = f" {flags} tries anyway." if self.only_tries else f" That needs {flags}." if flags else ""
        return f"{self.subject}: {self.message}.{way}"


class Decision(NamedTuple):
    """Go on if there is no objection."""

    objections: tuple[Objection, ...] = ()
    flags: tuple[Flag, ...] = ()
    """What to add to the command so that it goes on. None of them, if no flag can do that."""

    @classmethod
    def against(cls, objections: Sequence[Objection]) -> "Decision":
        return cls(tuple(objections), flags_for(objections) if all(each.flags for each in objections) else ())

    def refusal(self, command: str = "", lead: str = "Nothing was changed") -> str:
        """Every objection, and then the way on. Empty if there is none. `command` is what was typed."""
        if not self.objections:
            return ""
        lines = [f"{lead}, because of {counted(len(self.objections), 'obstacle')}:"]
        lines += (f"  {each}" for each in self.objections[:_MOST_LISTED])
        if rest := len(self.objections[_MOST_LISTED:]):
            lines.append(f"  and {rest:,} more, which -o json lists")
        return "\n".join(map(printable, [*lines, self.advice(command)]))

    def advice(self, command: str = "") -> str:
        if not self.flags:
            return "No flag gets past all of that. Fix it, and try again."
        tried = [
            each.subject for each in self.objections if each.only_tries and set(each.flags) <= set(self.flags)
        ]
        lead = (
            f"To try, though {listed(tried, 3)} may hold it up until --timeout"
            if tried
            else "To go on anyway"
        )
        flags = " ".join(map(str, self.flags))
        return f"{lead}: {command} {flags}" if command else f"{lead}, add {flags}"

    def as_json(self) -> dict[str, Any]:
        return {
            "obstacles": [
                {"subject": each.subject, "message": each.message, "flags": list(map(str, each.flags))}
                for each in self.objections
            ],
            "go_on_with": [word for flag in self.flags for word in flag if word],
        }


class Refusal(NodeplanError):
    def __init__(self, decision: Decision, command: str = "") -> None:
        super().__init__(decision.refusal(command))
        self.decision = decision


class DrainRefused(Refusal):
    title = "Not drained"


class ConsentNeeded(Refusal):
    title = "Consent needed"


class NoRoom(Refusal):
    title = "No room"


def is_sure_to_fit(room: Room) -> bool:
    """What --require-room and the exit code of `whatif` ask."""
    return room.verdict is Verdict.FITS


def decide(impact: Impact, consent: Consent, drain: DrainStep | None = None) -> Decision:
    """The decision on a drain or, without one, on a change to the labels and taints of nodes."""
    objections = list(_of_drain(impact.findings, drain, consent) if drain else ())
    if not drain and impact.needs_consent and not consent.allow_disruption:
        objections.append(Objection("Pods", impact.summary.rstrip("."), (ALLOW_DISRUPTION,)))
    if consent.accept_room is not None:
        objections += _of_shortage(impact.findings, consent.accept_room)
    if consent.require_room and not is_sure_to_fit(impact.room):
        objections.append(Objection(ROOM, f"room is {impact.verdict}, and --require-room takes only fits"))
    return Decision.against(objections)


def flags_for(objections: Collection[Objection]) -> tuple[Flag, ...]:
    """The flags of all the objections, each once."""
    are_many = len({each.subject for each in objections if each.is_down}) > _MOST_ACCEPTS
    each_one = ((ALLOW_DISRUPTION,) if are_many and each.is_down else each.flags for each in objections)
    return tuple(dict.fromkeys(flag for flags in each_one for flag in flags))


def _of_drain(findings: Findings, drain: DrainStep, consent: Consent) -> Iterator[Objection]:
    grave = {each.workload: each for each in findings if _is_grave(each, drain)}
    # Where a webhook refuses the replacements of others, a surge of the webhook spares them too.
    hooks = [each for each in grave.values() if each.cause is FindingCause.WEBHOOK and each.needed_as]
    spares_hooks = bool(hooks) and all(map(drain.surge_would_avoid, hooks))
    for finding in grave.values():
        is_spared = drain.surge_would_avoid(finding) or (
            spares_hooks and finding.cause is FindingCause.WEBHOOK
        )
        if objection := _of_finding(finding, drain, consent, is_spared):
            yield objection
    yield from _of_pods(drain, {key for key, each in grave.items() if each.effect is Harm.LOST})
    for surge in drain.surges:
        name = surge.workload.full_name
        if surge.refusal and surge.workload not in grave and name not in drain.options.accept:
            message = f"it needs one more replica, as {surge.why}, but {surge.refusal}"
            yield Objection(str(surge.workload), message, (Flag("--no-surge", name),))


def _is_grave(finding: Finding, drain: DrainStep) -> bool:
    """A roll also never takes a StatefulSet's majority, even for a moment."""
    takes_majority = finding.cause is FindingCause.QUORUM and finding.workload.kind == "StatefulSet"
    return finding.effect.is_grave or (drain.is_wave and takes_majority)


def _of_finding(finding: Finding, drain: DrainStep, consent: Consent, is_spared: bool) -> Objection | None:
    key, options = finding.workload, drain.options
    said = Objection(
        str(key), ". ".join(filter(None, [f"{finding.effect}. {finding.why}", str(finding.fix or "")]))
    )
    if finding.effect is Harm.LOST:
        may_wait = not options.wait_for_jobs and drain.waiting_would_avoid(finding)
        return (
            None
            if options.force
            else said._replace(flags=(Flag(WAIT_FOR_JOBS, "1h") if may_wait else Flag(FORCE),))
        )
    is_blocked = finding.effect is Harm.BLOCKED
    if key.full_name in options.accept or (consent.allow_disruption and not is_blocked):
        return None
    if is_spared:
        unsafe = (surge.workload for surge in drain.unasked_surges if surge.refusal)
        flags = (SURGE, *(Flag("--no-surge", each.full_name) for each in unsafe))
        return Objection(str(key), f"{finding.effect}. {finding.why}", flags)
    if is_blocked and finding.cause is FindingCause.DEAD_NODE:
        return said._replace(flags=(Flag(SKIP_WAIT, "1s"),))
    if refusal := next((surge.refusal for surge in drain.surges if surge.workload == key), ""):
        said = said._replace(message=f"{said.message}. It gets no surge: {refusal}")
    return said._replace(
        flags=(Flag("--accept", key.full_name),), only_tries=is_blocked, is_down=not is_blocked
    )


def _of_pods(drain: DrainStep, lost: Collection[WorkloadKey]) -> Iterator[Objection]:
    """The objections that kubectl has too. `lost` are the workloads whose findings ask for --force."""
    losses = {FORCE: "nothing creates {} again", DELETE_EMPTYDIR_DATA: "the emptyDir data of {} is lost"}
    pods = defaultdict(list)
    for pod in drain.pods:
        for flag in pod.needs:
            if not (drain.options.allows(flag) or (flag == FORCE and pod.workload in lost)):
                pods[pod.workload, flag].append(pod.full_name)
    for (key, flag), names in pods.items():
        yield Objection(str(key), losses[flag].format(listed(names, 3)), (Flag(flag),))


def _of_shortage(findings: Findings, accepted: Collection[Verdict]) -> Iterator[Objection]:
    """Pods that are pinned or expendable are no shortage. Pushing other pods out counts as tight."""
    shortage = findings.shortage
    if shortage is Verdict.FITS or shortage in accepted or Verdict.NO_ROOM in accepted:
        return
    causes = (FindingCause.NO_ROOM, FindingCause.PREEMPTED)
    short = listed([str(each.workload) for each in findings if each.cause in causes], 3) or "some workloads"
    fate = "would stay Pending" if shortage is Verdict.NO_ROOM else "may stay Pending, or be preempted"
    message = f"pods of {short} {fate}. Add a node or make room"
    yield Objection(ROOM, message, (Flag("--accept-room", shortage),))
