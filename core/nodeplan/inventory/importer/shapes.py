"""What the look of a key and its value tells: a secret, or a program's state."""

import re
from functools import lru_cache

from nodeplan.text import words

_SECRET_KEY = re.compile(r"token|secret|passw|credential|private|apikey|\b(key|pass|pwd|psk|auth|cert)\b")
_SECRET_VALUE = re.compile(
    r"""
      ://[^/\s]*@                                            # a URL with a login
    | (?i:(token|secret|password|key|sig)["'\s]*[=:]|bearer\s)
    | \s-[pP]\s | --pass                                     # a command with a password
    | (?=[A-Za-z+_]*\d)[A-Za-z0-9+_]{16}                     # a token or a digest
    """,
    re.VERBOSE,
)
_LONGEST_NOTE = 200
_TEAM_KEY = re.compile(r"\b(team|department|cost ?cent(er|re))\b")
_STATE_KEY = re.compile(r"checksum|heartbeat|handshake|timestamp|\b(hash|last|lock|lease|state|status)\b")
_CLOCK = r"\d{4}[-./]\d\d[-./]\d\d[T _]\d\d[-:.]\d\d|^1[5-9]\d{8}(\d{3})?$"
_ID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}|^i-[0-9a-z]{17,}$"
_GENERATED = re.compile(f"{_CLOCK}|{_ID}", re.IGNORECASE)


def names_a_team(key: str) -> bool:
    """Vendors have keys called `rack`, `tier` and `owner` too. These are about the admin's organisation."""
    return bool(_TEAM_KEY.search(words(key.rpartition("/")[2])))


def may_be_secret(key: str, value: str) -> bool:
    return bool(_SECRET_KEY.search(words(key.rpartition("/")[2])) or _SECRET_VALUE.search(value))


def may_be_state(key: str, value: str) -> bool:
    if len(value) > _LONGEST_NOTE or not value.isprintable() or value.lstrip().startswith(("[", "{")):
        return True
    return bool(_STATE_KEY.search(words(key.rpartition("/")[2]))) or is_generated(value)


@lru_cache(maxsize=4096)
def is_generated(value: str) -> bool:
    """A time of day or a machine-made id."""
    return bool(_GENERATED.search(value))


def looks_like_an_id(value: str) -> bool:
    """Whether a value is mostly digits, unlike `r12` or `rack-12`."""
    return len(value) > 4 and sum(map(str.isdigit, value)) > 3
