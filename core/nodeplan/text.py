"""Small rules for the sentences that people read."""

import difflib
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

# C0 and C1 controls, and the Unicode marks that reorder or break a line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBER = re.compile("[0-9]+")
LONGEST_REASON = 500


def printable(text: str, *, keep_newlines: bool = False) -> str:
    """Spell out control characters, so that text from a file or a cluster cannot drive the terminal."""
    if text.isprintable():
        return text
    if keep_newlines:
        return "\n".join(map(printable, text.split("\n")))
    return _UNPRINTABLE.sub(lambda found: found.group().encode("unicode_escape").decode(), text)


@lru_cache(maxsize=4096)
def words(text: str) -> str:
    """`agent not ready` of `agent-not-ready` or `AgentNotReady`."""
    return " ".join(re.findall("[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))


def numeric_order(name: str) -> str:
    """A key that sorts `web-9` before `web-10`."""
    return f"{_NUMBER.sub(lambda number: number[0].zfill(20), name)} {name}"


def checked_reason(text: str) -> str:
    """The reason for a change, as it is stored. Raises ValueError for one that is too long."""
    if len(text) > LONGEST_REASON:
        raise ValueError(f"it has {len(text):,} characters; the most is {LONGEST_REASON}.")
    return printable(text.strip())


def checked_workload(text: str) -> str:
    """A workload's name as flags take it. Raises ValueError."""
    if text.count("/") != 1 or not all(text.split("/")):
        raise ValueError(f"{text!r} is not NAMESPACE/NAME.")
    return text


def continued(sentence: str) -> str:
    """As the second half of a sentence. A name such as `Pod Security` or `KubeVirt` keeps its capital."""
    return re.sub(r"^[A-Z](?=[a-z]*(?:$|[ ,:](?![A-Z])))", lambda first: first[0].lower(), sentence)


def counted(number: int, noun: str, plural: str = "") -> str:
    """`1 node`, `5,000 nodes`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """`a, b, c and 7 more`."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def suggestion(word: str, known: Iterable[str]) -> str:
    """` Did you mean 'labels'?`, or nothing when no known word is near."""
    by_folded = {option.casefold(): option for option in known}
    near = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[near[0]]!r}?" if near else ""
