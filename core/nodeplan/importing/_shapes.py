"""What the look of a key and its value tells: a secret, a program's state, or a state that passes."""

import re
from functools import lru_cache

_SECRET_KEY = re.compile(r"token|secret|passw|credential|private|apikey|\b(key|pass|pwd|psk|auth|cert)\b")
_SECRET_VALUE = re.compile(
    r"""
      ^\s*[\[{]                                              # JSON
    | ://[^/\s]*@                                            # a URL with a login
    | (?i:(token|secret|password|key|sig)\s*[=:]|bearer\s)
    | \s-[pP]\s | --pass                                     # a command with a password
    | (?=[A-Za-z+_]*\d)[A-Za-z0-9+_]{16}                     # a token or a digest
    """,
    re.VERBOSE,
)
_LONGEST_NOTE = 200
_STATE_KEY = re.compile(r"checksum|heartbeat|handshake|timestamp|\b(hash|last|lock|lease|state|status)\b")
_CLOCK = r"\d{4}[-./]\d\d[-./]\d\d[T _]\d\d[-:.]\d\d|^1[5-9]\d{8}(\d{3})?$"
_ID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}|^i-[0-9a-z]{17,}$"
_GENERATED = re.compile(f"{_CLOCK}|{_ID}", re.IGNORECASE)

# Whole words only: `preemptible`, `interruptible` and `evictable` say what a node is, and stay.
_PASSING = re.compile(
    r"""\b(
        not\ ?(yet\ )?(ready|initiali[sz]ed|available|healthy|installed|configured|registered)
      | un(ready|reachable|initiali[sz]ed|healthy|available|schedulable|registered|configured)
      | initiali[sz](ing|ation) | start\ ?up | starting | booting | bootstrapping | provisioning | readiness
      | (node)?prep(aring)? | pending | wait(ing)? | in\ progress
      | lost | quorum | fail(ed|ing|ure)?(?!\ domain)
      | faulty | errors? | degraded | impaired | offline | down | pressure | problem
      | remediat\w+ | repair(ing)? | fenc(e|ed|ing) | quarantined? | out\ of\ service | maintenance
      | drain(ed|ing)? | cordon(ed)? | evict(ed|ing|ion)? | evacuat\w+ | disrupt(ed|ing|ion)
      | shut(ting)?\ ?down | reboot(ing)? | restart(ing)? | upgrad(e|ing) | updat(e|ing)
      | terminat(ed|ing|ion) | delet(ed|ing|ion) | removal | decommission\w* | retir(ed|ing|ement)
      | interrupt(ed|ion) | preempt(ed|ion) | impending
    )\b""",
    re.VERBOSE,
)
_STATE_HOLDER = re.compile(r"\b(state|status|phase|health|condition|lifecycle|node|gpu)$")
"""Only such a taint's value is read: `dedicated=maintenance` names a team or a workload."""


@lru_cache(maxsize=4096)
def words(text: str) -> str:
    """`agent not ready` of `agent-not-ready` or `AgentNotReady`."""
    return " ".join(re.findall("[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))


def may_be_secret(key: str, value: str) -> bool:
    if len(value) > _LONGEST_NOTE or not value.isprintable():
        return True
    return bool(_SECRET_KEY.search(words(key.rpartition("/")[2])) or _SECRET_VALUE.search(value))


def may_be_state(key: str, value: str) -> bool:
    return bool(_STATE_KEY.search(words(key.rpartition("/")[2]))) or is_generated(value)


@lru_cache(maxsize=4096)
def is_generated(value: str) -> bool:
    """A time of day or a machine-made id."""
    return bool(_GENERATED.search(value))


def tells_of_passing_state(key: str, value: str) -> bool:
    domain, _, name = key.rpartition("/")
    # The last two parts of a domain are a company's name.
    told = [name, *domain.split(".")[:-2], value if _STATE_HOLDER.search(words(name)) else ""]
    return any(_PASSING.search(words(text)) for text in told)
