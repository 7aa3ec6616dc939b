"""What a roll reports as it runs."""

from collections.abc import Callable
from dataclasses import dataclass

from nodeplan.nodes.drain.evictor import DrainEvent
from nodeplan.operations.roll.record import Step
from nodeplan.operations.roll.waves import Wave


@dataclass(frozen=True, slots=True)
class WaveBegan:
    number: int
    wave: Wave


@dataclass(frozen=True, slots=True)
class NodeMoved:
    node: str
    step: Step
    detail: str


@dataclass(frozen=True, slots=True)
class NodeFailed:
    node: str
    cause: str


@dataclass(frozen=True, slots=True)
class Waiting:
    """For something that concerns the whole roll."""

    message: str


@dataclass(frozen=True, slots=True)
class Warned:
    message: str


RollEvent = WaveBegan | NodeMoved | NodeFailed | Waiting | Warned | DrainEvent
OnEvent = Callable[[RollEvent], None]
