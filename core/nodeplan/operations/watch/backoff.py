"""Giving way to a writer that keeps changing a key, and to a server that keeps refusing it."""

from collections.abc import Hashable
from typing import NamedTuple

_FREE_WRITES = 5
_FIRST_WAIT, _LONGEST_WAIT = 2.0, 300.0
_FORGOTTEN_AFTER = 60.0


class _Streak(NamedTuple):
    writes: int
    not_before: float


class Backoff:
    """Times are in seconds, on the caller's clock."""

    def __init__(self) -> None:
        self._streaks: dict[Hashable, _Streak] = {}

    def not_before(self, key: Hashable) -> float:
        return self._streaks[key].not_before if key in self._streaks else 0

    def note(self, key: Hashable, now: float, *, failed: bool = False) -> float:
        """After a write. Gives how long the next must wait."""
        writes = self._streaks[key].writes + 1 if key in self._streaks else 1
        writes = max(writes, _FREE_WRITES) if failed else writes
        doublings = min(writes - _FREE_WRITES, 16)
        wait = min(_FIRST_WAIT * 2.0**doublings, _LONGEST_WAIT) if doublings >= 0 else 0
        self._streaks[key] = _Streak(writes, now + wait)
        return wait

    def forget_quiet(self, now: float) -> None:
        self._streaks = {
            key: it for key, it in self._streaks.items() if now < it.not_before + _FORGOTTEN_AFTER
        }
