"""The one shape in which manifests, releases and subnet tags join a plan, whatever lies behind them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol


class Operation(StrEnum):
    ADD = "add"
    UPDATE = "update"
    REMOVE = "remove"
    ADOPT = "adopt"

    @property
    def sign(self) -> str:
        return {"add": "+", "update": "~", "remove": "-", "adopt": "="}[self.value]


@dataclass(frozen=True, slots=True)
class Step:
    """One object, release or tag that differs. Nothing in it is secret."""

    operation: Operation
    subject: str
    """What it is, as in `Deployment shop/web`."""
    summary: str
    """What would happen, as in `upgrade 3.12.0 to 3.13.0`."""
    diff: tuple[str, ...] = ()
    """Unified diff lines, each starting with `+`, `-`, `@` or a space."""
    facts: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """Further keys for JSON output."""

    def __str__(self) -> str:
        return f"[{self.operation.sign}] {self.subject}: {self.summary}"


class StepState(StrEnum):
    APPLIED = "applied"
    CHECKED = "checked"
    """A dry run that the server accepted."""
    UNCHECKED = "not checked"
    """A dry run that the server could not judge."""
    SKIPPED = "skipped"
    """Not tried, because something before it failed."""
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class StepResult:
    step: Step
    state: StepState
    message: str = ""


OnWait = Callable[[str], None]
"""Gets a sentence whenever there is something new to wait for."""


class Section(Protocol):
    """The planned changes of one kind, with the means to carry out exactly those."""

    @property
    def name(self) -> str:
        """`manifests`, `releases` or `subnets`: the word for `--only` and the key in JSON output."""

    @property
    def steps(self) -> Sequence[Step]: ...

    @property
    def warnings(self) -> Sequence[str]: ...

    async def apply(
        self, *, dry_run: bool, on_result: Callable[[StepResult], None], on_wait: OnWait | None = None
    ) -> None:
        """Report each step once, as it ends. A step's failure is a result, not an exception."""
