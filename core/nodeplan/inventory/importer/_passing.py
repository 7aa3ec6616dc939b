"""Whether a taint's name tells of a state that passes. Declared, it would be put back for good."""

import re

from nodeplan.inventory.importer.shapes import words

_REACHED = (
    "ready|initiali[sz]ed|available|healthy|installed|configured|registered|provisioned|prepared|started"
    "|synced|joined|connected|reachable|responsive|responding|running|loaded|mounted|validated|verified"
)
# Whole words only: `preemptible`, `interruptible` and `evictable` say what a node is, and stay.
_SURELY = re.compile(
    rf"""\b(
        (node|agent)?(not\ ?(yet\ )?|un|non\ ?)({_REACHED}) | ({_REACHED})\ (false|no) | unschedulable
      | (lost|no)?quorum(lost|loss)? | lost | missing | disconnected | split\ brain | in\ progress
      | initiali[sz]ing | starting | booting | bootstrapping | installing | preparing | warming | waiting
      | (re)?syncing | recovering | rebuilding | reimaging | migrating | draining | terminating | rebooting
      | remediat\w+ | degraded | impaired | quarantined | out\ of\ service | to\ be\ \w+ed
    )\b""",
    re.VERBOSE,
)
_PERHAPS = re.compile(
    r"""\b(
        init(iali[sz]ation)? | start\ ?up | bootstrap | provisioning | readiness | (node)?prep | set\ ?up
      | warm\ ?up | pending | wait | temporary | transient | outdated | stale
      | fail(ed|ing|ure)?(?!\ domain) | faulty | broken | errors? | offline | down | outage | pressure
      | problem | overloaded | deadlock | repair(ing)? | recovery | fenc(e|ed|ing) | quarantine | maintenance
      | drain(ed)? | cordon(ed)? | evict(ed|ing|ion)? | evacuat\w+ | disrupt(ed|ing|ion)
      | shut(ting)?\ ?down | reboot | restart(ing)? | upgrad(e|ing) | updat(e|ing) | patching | rolling
      | terminat(ed|ion) | delet(ed|ing|ion) | remov(al|ing) | decommission\w* | retir(ed|ing|ement)
      | interrupt(ed|ion) | preempt(ed|ion) | impending | rebalance | itn
    )\b""",
    re.VERBOSE,
)
_NAMES_A_PURPOSE = re.compile(
    r"^no | (servers?|services?|jobs?|batch|workloads?|team|tracking|only|disabled)$"
)
"""`update-server` and `no-eviction` say what a node is for."""
_STATE_HOLDER = re.compile(r"\b(state|status|phase|health|condition|lifecycle|node|gpu)$")
"""Other taints' values, as in `dedicated=maintenance`, name a team or a workload."""
_SET_BY_HAND_TOO = re.compile(r"\b(maintenance|broken|faulty|temporary|repair|decommission\w*)\b")


def may_be_forgotten(key: str, value: str) -> bool:
    """Whether it is the kind of passing taint that people add, and that no program will take off."""
    return bool(_SET_BY_HAND_TOO.search(words(f"{key.rpartition('/')[2]} {value}")))


def tells_of_passing_state(key: str, value: str) -> bool:
    domain, _, name = key.rpartition("/")
    # The last two parts of a domain are a company's name.
    told = [words(text) for text in (name, *domain.split(".")[:-2])]
    if any(map(_SURELY.search, [*told, f"{told[0]} {words(value)}"])):
        return True
    if _STATE_HOLDER.search(told[0]):
        told.append(words(value))
    return any(_PERHAPS.search(text) and not _NAMES_A_PURPOSE.search(text) for text in told)
