"""The one shape in which manifests, releases and subnet tags join a plan, whatever lies behind them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol, TypeVar

import msgspec
from msgspec import Struct

from nodeplan import sources
from nodeplan.diagnostics import Diagnostic, Severity, messages
from nodeplan.errors import NodeplanError
from nodeplan.sources import Source

_Details = TypeVar("_Details", bound=Struct)


class Operation(StrEnum):
    ADD = "add"
    UPDATE = "update"
    REMOVE = "remove"
    ADOPT = "adopt"

    @property
    def sign(self) -> str:
        return {"add": "+", "update": "~", "remove": "-", "adopt": "="}[self.value]


class Step(Struct, frozen=True):
    """One object, release or tag that differs. Nothing in it is secret."""

    operation: Operation
    subject: str
    """What it is, as in `Deployment shop/web`."""
    summary: str
    """What would happen, as in `upgrade 3.12.0 to 3.13.0`."""
    diff: tuple[str, ...] = ()
    """Unified diff lines, each starting with `+`, `-`, `@` or a space."""
    facts: dict[str, Any] = {}
    """Further keys for JSON output."""

    def __hash__(self) -> int:
        return hash((self.subject, self.summary))

    def __str__(self) -> str:
        return f"[{self.operation.sign}] {self.subject}: {self.summary}"


class StepState(StrEnum):
    APPLIED = "applied"
    CHECKED = "checked"
    """A dry run that the server accepted."""
    UNCHECKED = "not checked"
    """A dry run that the server could not check."""
    SKIPPED = "skipped"
    """Not tried, because something before it failed."""
    FAILED = "failed"


class StepResult(Struct, frozen=True):
    step: Step
    state: StepState
    message: str = ""
    warnings: tuple[str, ...] = ()
    """The server's `Warning` headers, but for those that the plan has already shown."""


class Redacted(Struct, frozen=True):
    """A section's steps and diagnostics without the Helm values that they show on screen."""

    steps: tuple[Step, ...]
    diagnostics: tuple[Diagnostic, ...]


class NewObjects(Struct, frozen=True):
    """What some steps write, as far as it bears on pods. A saved plan has none: its runners give them."""

    objects: tuple[dict[str, Any], ...] = ()
    unread: tuple[str, ...] = ()
    """The releases with a template that cannot be read."""

    def __add__(self, other: "NewObjects") -> "NewObjects":
        return NewObjects(self.objects + other.objects, self.unread + other.unread)


class Section(Struct, frozen=True):
    """The planned changes of one kind, as plain data that is enough to carry out exactly those."""

    part: str
    """`manifests`, `releases` or `subnets`: the word for `--only` and the key in JSON output."""
    steps: tuple[Step, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    details: dict[str, Any] = {}
    """JSON values that only the part's own package reads."""
    sources: tuple[Source, ...] = ()
    searched: tuple[str, ...] = ()
    """The files and folders in which the sources were found."""
    redacted: Redacted | None = None
    new_objects: NewObjects = NewObjects()

    @property
    def warnings(self) -> list[str]:
        return messages(self.diagnostics, Severity.WARNING)

    def for_saving(self) -> "Section":
        kept = self.redacted or self
        saved = sources.for_saving(self.sources)
        return Section(self.part, kept.steps, kept.diagnostics, self.details, saved)

    def details_as(self, shape: type[_Details]) -> _Details:
        try:
            return msgspec.convert(self.details, shape)
        except msgspec.ValidationError as error:
            raise DamagedSection(self.part, str(error)) from error


def as_details(details: Struct) -> dict[str, Any]:
    """With lists for tuples, as they will come back from a file."""
    return msgspec.json.decode(msgspec.json.encode(details), type=dict[str, Any])


class DamagedSection(NodeplanError):
    title = "Problem in the saved plan"

    def __init__(self, part: str, cause: str) -> None:
        super().__init__(f"The plan's {part} are not as nodeplan wrote them: {cause}. Plan again.")


class PartMoved(NodeplanError):
    """A section can no longer be applied as it was reviewed."""

    title = "The plan is stale"

    def __init__(self, moved: Iterable[str]) -> None:
        self.moved = tuple(moved)
        super().__init__("\n".join(self.moved))


@dataclass(frozen=True, slots=True)
class PartOptions:
    force_conflicts: bool = False
    """Take over fields that another manager owns."""
    wait: bool = True
    """Wait for workloads where a dependant needs them. CRDs and webhooks are waited for in any case."""
    timeout: float = 300
    """Seconds, for each wait on a manifest. 0 waits for ever."""
    concurrency: int = 16


OnWait = Callable[[str], None]
"""Gets a sentence whenever there is something new to wait for."""


class Runner(Protocol):
    """A section that has been checked against its sources and the cluster, ready to be written."""

    @property
    def steps(self) -> Sequence[Step]:
        """Those that are still to do."""

    async def new_objects(self) -> NewObjects:
        """Of those steps."""

    async def apply(
        self, *, dry_run: bool, on_result: Callable[[StepResult], None], on_wait: OnWait | None = None
    ) -> None:
        """Reports each step once, as it ends. A step's failure is a result. Raises ReadOnly."""


class NothingToDo:
    steps: Sequence[Step] = ()

    async def new_objects(self) -> NewObjects:
        return NewObjects()

    async def apply(
        self, *, dry_run: bool, on_result: Callable[[StepResult], None], on_wait: OnWait | None = None
    ) -> None:
        return
