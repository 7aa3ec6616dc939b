"""A unified diff of two pieces of data as YAML, in a time that grows with their size and little faster."""

import difflib
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nodeplan.files.yaml_writer import dump_yaml

_MOST_PAIRS_FOR_DIFFLIB = 40 * 40
"""Its time is quadratic at best, so it only gets the small gaps between anchors."""
_DEEPEST = 4


def unified_diff(old: Any, new: Any) -> tuple[str, ...]:
    """The lines of `Step.diff`, empty for equal data. None stands for nothing; key order is no change."""
    return tuple(diff_lines(_lines(_in_order_of(new, old)), _lines(new)))


def diff_lines(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    for hunk in _Matcher(old, new).get_grouped_opcodes():
        yield f"@@ -{_span(hunk[0][1], hunk[-1][2])} +{_span(hunk[0][3], hunk[-1][4])} @@"
        for tag, old_start, old_end, new_start, new_end in hunk:
            yield from (f"{' ' if tag == 'equal' else '-'}{line}" for line in old[old_start:old_end])
            if tag != "equal":
                yield from (f"+{line}" for line in new[new_start:new_end])


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


class _Matcher(difflib.SequenceMatcher[str]):
    """difflib's hunks, from the matches of a patience diff."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[difflib.Match]:
        runs: list[list[int]] = []
        for at_old, at_new in _matches(self._old, self._new, 0, 0, _DEEPEST):
            if runs and (runs[-1][0] + runs[-1][2], runs[-1][1] + runs[-1][2]) == (at_old, at_new):
                runs[-1][2] += 1
            else:
                runs.append([at_old, at_new, 1])
        return [*map(difflib.Match._make, runs), difflib.Match(len(self._old), len(self._new), 0)]


def _matches(
    old: Sequence[str], new: Sequence[str], old_offset: int, new_offset: int, depth: int
) -> Iterator[tuple[int, int]]:
    """The positions of equal lines, rising on both sides."""
    shorter = min(len(old), len(new))
    head = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    tail = next((at for at in range(shorter - head) if old[-1 - at] != new[-1 - at]), shorter - head)
    yield from ((old_offset + at, new_offset + at) for at in range(head))
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    old_offset, new_offset = old_offset + head, new_offset + head
    if set(old).isdisjoint(new):
        pass
    elif len(old) * len(new) <= _MOST_PAIRS_FOR_DIFFLIB:
        for at_old, at_new, size in difflib.SequenceMatcher(None, old, new).get_matching_blocks():
            yield from ((old_offset + at_old + at, new_offset + at_new + at) for at in range(size))
    elif depth:
        old_start = new_start = 0
        for at_old, at_new in [*_anchors(old, new), (len(old), len(new))]:
            if at_old > old_start and at_new > new_start:
                gap = old[old_start:at_old], new[new_start:at_new]
                yield from _matches(*gap, old_offset + old_start, new_offset + new_start, depth - 1)
            if at_old < len(old):
                yield old_offset + at_old, new_offset + at_new
            old_start, new_start = at_old + 1, at_new + 1
    yield from ((old_offset + len(old) + at, new_offset + len(new) + at) for at in range(tail))


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Lines that occur once on each side. Failing those, each line is paired with its namesake in turn."""
    places = defaultdict(list)
    for at in reversed(range(len(new))):
        places[new[at]].append(at)
    unique = {line for line, count in Counter(old).items() if count == len(places[line]) == 1}
    lines = ((at, line) for at, line in enumerate(old) if line in unique or not unique)
    return _longest_rising([(at, places[line].pop()) for at, line in lines if places[line]])


def _longest_rising(pairs: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most pairs whose second numbers rise too."""
    ends: list[int] = []
    lengths = []
    for _, number in pairs:
        length = bisect_left(ends, number)
        ends[length : length + 1] = [number]
        lengths.append(length)
    chosen: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - 1 - len(chosen):
            chosen.append(pair)
    return chosen[::-1]


def _lines(data: Any) -> list[str]:
    return [] if data is None else dump_yaml(data).removesuffix("\n").split("\n")


def _in_order_of(model: Any, data: Any) -> Any:
    if isinstance(model, Mapping) and isinstance(data, Mapping):
        shared = {key: _in_order_of(model[key], data[key]) for key in model if key in data}
        return shared | {key: value for key, value in data.items() if key not in shared}
    if isinstance(model, list) and isinstance(data, list):
        return [*map(_in_order_of, model, data), *data[len(model) :]]
    return data
