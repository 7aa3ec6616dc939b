"""The files that a part of a plan was made from, known by their digests."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

_ROUNDS_IN_ALL = 300_000
"""About 0.1 s. It is shared among the files, so that a thousand Secrets do not take minutes."""
_FEWEST_ROUNDS = 3_000


class Source(Struct, frozen=True, omit_defaults=True):
    path: str
    """Absolute."""
    digest: str
    """The SHA-256 of what was read; with a salt, the PBKDF2 of that."""
    needed: bool = False
    """It holds what a plan does not carry, a Secret's values or Helm values, and is read again to apply."""
    relative: str = ""
    """From the working folder in which the plan was saved."""
    salt: str = ""
    rounds: Annotated[int, Meta(ge=1, le=_ROUNDS_IN_ALL)] = 1

    @classmethod
    def of(cls, file: Path, sha256: bytes, *, needed: bool) -> "Source":
        return cls(str(file.absolute()), sha256.hex(), needed)

    @property
    def file(self) -> Path:
        """The one in this checkout, if the working folder has it in the same place."""
        return Path(self.relative if self.relative and os.path.lexists(self.relative) else self.path)

    def matches(self, sha256: bytes) -> bool:
        found = _stretched(sha256.hex(), self.salt, self.rounds) if self.salt else sha256.hex()
        return found == self.digest


def for_saving(sources: Sequence[Source]) -> tuple[Source, ...]:
    """Those that are needed. A plain digest would give a short secret away to anyone with a word list."""
    needed = [source for source in sources if source.needed]
    rounds = max(_FEWEST_ROUNDS, _ROUNDS_IN_ALL // max(1, len(needed)))
    return tuple(source if source.salt else _salted(source, rounds) for source in needed)


def _salted(source: Source, rounds: int) -> Source:
    salt = os.urandom(16).hex()
    digest = _stretched(source.digest, salt, rounds)
    # JSON cannot hold a name that is not UTF-8. Above the working folder, the relative path does without it.
    path = source.path.encode(errors="replace").decode()
    return Source(path, digest, True, os.path.relpath(source.path), salt, rounds)


def _stretched(digest: str, salt: str, rounds: int) -> str:
    return hashlib.pbkdf2_hmac("sha256", digest.encode(), salt.encode(), rounds).hex()
