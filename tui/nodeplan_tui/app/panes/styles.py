"""The tones of the library's states. Each has a sign or a word, so colour is never the only clue."""

from collections.abc import Iterable, Iterator

from nodeplan.errors import Location
from nodeplan.inventory.diff.node_diff import SyncState
from nodeplan.nodes.drain.preview import DrainAction
from nodeplan.steps import Operation, StepState
from nodeplan_tui.render.document import Item, Line, Span, Tone

SYNC_MARKS: dict[SyncState, Span] = {
    SyncState.IN_SYNC: ("●", Tone.GOOD),
    SyncState.DRIFTED: ("▲", Tone.CAUTION),
    SyncState.MISSING: ("×", Tone.BAD),
    SyncState.UNMANAGED: ("○", Tone.MUTED),
    SyncState.ORPHANED: ("◆", Tone.KEY),
    SyncState.INVALID: ("!", Tone.ALARM),
}
OPERATION_TONES = {
    Operation.ADD: Tone.GOOD,
    Operation.UPDATE: Tone.CAUTION,
    Operation.REMOVE: Tone.BAD,
    Operation.ADOPT: Tone.KEY,
}
RESULT_TONES = {
    StepState.APPLIED: Tone.GOOD,
    StepState.CHECKED: Tone.GOOD,
    StepState.UNCHECKED: Tone.CAUTION,
    StepState.SKIPPED: Tone.CAUTION,
    StepState.FAILED: Tone.ALARM,
}
DRAIN_TONES = {
    DrainAction.REFUSED: Tone.ALARM,
    DrainAction.BLOCKED: Tone.CAUTION,
    DrainAction.EVICT: Tone.PLAIN,
    DrainAction.SKIP: Tone.MUTED,
}
"""Worst first."""
_DIFF_TONES = {"+": Tone.GOOD, "-": Tone.BAD, "@": Tone.MUTED}
_MOST_VALUE_CHARACTERS = 300


def shortened(value: str) -> str:
    """An annotation can fill a hundred screens. The node's YAML has all of it."""
    extra = len(value) - _MOST_VALUE_CHARACTERS
    return value if extra <= 0 else f"{value[:_MOST_VALUE_CHARACTERS]}… ({extra:,} more characters)"


def place(location: Location) -> str:
    return f"{location.file.name}:{location.line}" if location.line else location.file.name


def diff_items(lines: Iterable[str]) -> Iterator[Item]:
    return (Item([(line, _DIFF_TONES.get(line[:1], Tone.PLAIN))], index) for index, line in enumerate(lines))


def yaml_items(text: str) -> Iterator[Item]:
    return (Item(_yaml_line(line), index) for index, line in enumerate(text.rstrip("\n").split("\n")))


def _yaml_line(line: str) -> Line:
    key, colon, value = f"{line} ".partition(": ")
    is_key = colon and " " not in key.lstrip(" -")
    return [(key, Tone.KEY), (f": {value}".rstrip(), Tone.PLAIN)] if is_key else [(line, Tone.PLAIN)]
