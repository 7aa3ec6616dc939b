"""Which of the nodes' values a person chose, and why each of the others is left out. Pure.

Evidence comes first: records, then managedFields. Names and shapes decide only what that leaves open.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from nodeplan.inventory.diff.ownership import NO_NAMES, Key, other_claims
from nodeplan.inventory.importer._echoes import by_domain, echoing_keys, sibling_of
from nodeplan.inventory.importer._records import carried_on, is_bookkeeping, records_of
from nodeplan.inventory.importer._vendors import is_for_admins, is_vendors, providers_plain_labels
from nodeplan.inventory.importer.nodes import ImportNode, ManagedFields
from nodeplan.inventory.importer.pools import (
    NodeGroup,
    has_known_pool,
    is_for_one_pod,
    names_a_pools_id,
    names_a_providers_pool,
    node_groups,
)
from nodeplan.inventory.importer.reasons import LeftOut, Reason, Rule
from nodeplan.inventory.importer.shapes import (
    is_generated,
    looks_like_an_id,
    may_be_secret,
    may_be_state,
    names_a_team,
)
from nodeplan.kube.node import Field
from nodeplan.kube.syntax import in_domain, is_kubernetes_key
from nodeplan.text import words

# Whether a taint's name tells of a state that passes. Declared, it would be put back for good.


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


PERSON = ""
"""In place of a program's name."""

_EDITS_BY_HAND = re.compile(r"kubectl-(label|annotate|taint|edit|patch)|nodeplan")
# Lens writes as node-fetch, and consoles in a browser as Mozilla.
_PERSONS_TOOL = re.compile(r"kubectl(-.*)?|oc|k9s|(open|free)?lens|node-fetch|mozilla|headlamp|dashboard")
_REGISTERS_NODES = re.compile(
    r".*(kubelet|agent|controller|operator|provisioner).*|karpenter|edgecore"
    r"|kubelite|hyperkube|k3s.*|rke2.*|k0s|go-http-client"
)
"""The last is how OpenShift's kubelet shows."""
_ANYONE = re.compile(
    r"|unknown|before-first-apply|ancient-changes|curl|wget|httpie|python.*|openapi-generator|swagger-codegen"
)
"""The server's stand-ins for a name, and clients that people's scripts and programs both use."""


def writers(node: ImportNode) -> dict[Key, str]:
    """Of each label and annotation that there is evidence for: `PERSON`, or the program's name."""
    found: dict[Key, str] = {}
    for entry in node.metadata.managed_fields:
        if (writer := _writer(entry)) is None:
            continue
        written = entry.written.metadata
        for field, names in ((Field.LABEL, written.labels), (Field.ANNOTATION, written.annotations)):
            for name in names:
                if writer == PERSON or (field, name[2:]) not in found:
                    found[field, name[2:]] = writer
    return found


def tainted_by_hand(node: ImportNode) -> bool:
    """Whether a person was the last to change the taints. They are one list, so this does not say which."""
    entries = node.metadata.managed_fields
    return any(entry.written.spec.taints is not None and _writer(entry) == PERSON for entry in entries)


def _writer(entry: ManagedFields) -> str | None:
    return _writer_called(entry.manager, "f:kubernetes.io/hostname" in entry.written.metadata.labels)


@lru_cache(maxsize=256)
def _writer_called(manager: str, made_the_node: bool) -> str | None:
    name = manager.lower().removesuffix(".exe")
    if _EDITS_BY_HAND.fullmatch(name):
        return PERSON
    # Whatever restores or copies a node becomes the manager of every key, whoever chose it.
    if (
        _ANYONE.fullmatch(name)
        or name == "kubectl-create"
        or (made_the_node and not _REGISTERS_NODES.fullmatch(name))
    ):
        return None
    return PERSON if _PERSONS_TOOL.fullmatch(name) else manager


class SortedNode:
    """One node's values. Each is either `taken` or `left_out`."""

    def __init__(self, node: ImportNode, label_prefix: str | None, inventory: str) -> None:
        self.node = node
        self.taken: dict[Key, str] = {}
        self.left_out: dict[Key, Reason] = {}
        self.proven: set[Key] = set()
        """Those of `taken` that a record or managedFields show to be a person's."""
        self._writers = writers(node)
        self._providers = providers_plain_labels([*node.labels, *(taint.key for taint in node.taints)])
        records = records_of(node)
        ours = carried_on(records.get(label_prefix) if label_prefix is not None else None, inventory)
        self._claims = dict(other_claims(node))
        for record in records.values():
            for field, name, owner in record or ():
                self._claims[field, name] = (
                    "another inventory" if owner in NO_NAMES else f"the inventory {owner}"
                )
        for field in Field:
            for name, value in node.values(field).items():
                key = field, name
                # What our own record lists would be removed if it went undeclared.
                if key not in ours and (reason := self._reason(key, value)):
                    self.left_out[key] = reason
                    continue
                self.taken[key] = value
                if key in ours or self._writers.get(key) == PERSON:
                    self.proven.add(key)

    @property
    def assumed(self) -> dict[Key, str]:
        """What is taken only because nothing speaks against it."""
        return {key: value for key, value in self.taken.items() if key not in self.proven}

    def leave_out(self, key: Key, reason: Reason) -> None:
        del self.taken[key]
        self.left_out[key] = reason

    def stray_taints(self) -> Iterator[Key]:
        """The taints left out that may be a person's, if one was the last to change the node's taints."""
        for taint in self.node.taints if tainted_by_hand(self.node) else ():
            key = Field.TAINT, taint.identity
            rule = self.left_out[key].rule if key in self.left_out else None
            is_forgotten = rule is Rule.PASSING_STATE and may_be_forgotten(taint.key, taint.value)
            if rule is Rule.SOME_OF_POOL or (is_forgotten and not _by_name(Field.TAINT, taint.key)):
                yield key

    def _reason(self, key: Key, value: str) -> Reason | None:
        field, name = key[0], key[1].partition(":")[0]
        if is_bookkeeping(field, name):
            return Reason(Rule.BOOKKEEPING)
        if tool := self._claims.get(key) or self._claims.get((field, name)):
            return Reason(Rule.CLAIMED, tool)
        if in_domain(name, "kubectl.kubernetes.io"):
            return Reason(Rule.KUBERNETES)
        writer = self._writers.get(key)
        if writer == PERSON:
            reason = (
                Reason(Rule.DOUBTFUL) if field is Field.ANNOTATION and may_be_secret(name, value) else None
            )
        elif writer:
            reason = Reason(Rule.PROGRAM, writer)
        elif field is Field.LABEL and name in self._providers:
            reason = Reason(Rule.VENDOR)
        elif field is Field.LABEL and names_a_providers_pool(name) and not has_known_pool(self.node):
            reason = _by_name(field, name) or Reason(Rule.POOL_LABEL)
        elif field is Field.TAINT:
            reason = self._passing(key[1], name, value) or _by_name(field, name)
        else:
            is_doubtful = field is Field.ANNOTATION and (
                may_be_secret(name, value) or may_be_state(name, value)
            )
            reason = _by_name(field, name) or (Reason(Rule.DOUBTFUL) if is_doubtful else None)
        return reason or (Reason(Rule.ONE_POD) if is_for_one_pod(self.node) else None)

    def _passing(self, identity: str, name: str, value: str) -> Reason | None:
        if any(taint.time_added and taint.identity == identity for taint in self.node.taints):
            return Reason(Rule.TIME_ADDED)
        return Reason(Rule.PASSING_STATE) if tells_of_passing_state(name, value) else None


@lru_cache(maxsize=4096)
def _by_name(field: Field, name: str) -> Reason | None:
    if is_for_admins(name):
        return None
    if is_kubernetes_key(name):
        return Reason(Rule.KUBERNETES)
    if not is_vendors(field, name):
        return None
    return Reason(Rule.POOL_LABEL if field is Field.LABEL and names_a_providers_pool(name) else Rule.VENDOR)


@dataclass(frozen=True, slots=True)
class SortedFleet:
    nodes: Mapping[str, SortedNode]
    groups: Sequence[NodeGroup]

    def left_out(self) -> list[LeftOut]:
        counts = Counter(item for node in self.nodes.values() for item in node.left_out.items())
        rank = {rule: number for number, rule in enumerate(Rule)}
        found = (LeftOut(*key, reason, count) for (key, reason), count in counts.items())
        return sorted(
            found, key=lambda left: (rank[left.reason.rule], left.reason.subject, left.field, left.key)
        )


def sort_fleet(fleet: Sequence[ImportNode], label_prefix: str | None, inventory: str = "") -> SortedFleet:
    """`label_prefix` and the name `inventory` say which recorded keys are this inventory's own."""
    nodes = {node.name: SortedNode(node, label_prefix, inventory) for node in fleet}
    _leave_out_echoes(list(nodes.values()))
    groups = list(node_groups(fleet, {key for node in nodes.values() for key in node.taken}))
    for group in groups:
        members = [nodes[name] for name in group.nodes]
        _leave_out_uneven_taints(group.name, members)
        _leave_out_ids(group.name, members)
    return SortedFleet(nodes, groups)


def _leave_out_echoes(nodes: Sequence[SortedNode]) -> None:
    assumed = [node.assumed for node in nodes]
    echoes = echoing_keys(zip((node.node for node in nodes), assumed, strict=True))
    pool_labels = {key for node in nodes for key, why in node.left_out.items() if why.rule is Rule.POOL_LABEL}
    proven = {key for node in nodes for _, key in node.proven}
    teams = filter(names_a_team, {key for values in assumed for _, key in values})
    admins = {key.rpartition("/")[0] for key in (*proven, *teams)}
    domains = by_domain(echoes | {key for key in pool_labels if names_a_pools_id(key[1])}, admins)
    for node, values in zip(nodes, assumed, strict=True):
        for key, value in values.items():
            if key in echoes:
                node.leave_out(key, Reason(Rule.ECHO))
            elif domains and not is_for_admins(key[1]) and (echo := sibling_of(key[1], domains)):
                node.leave_out(key, Reason(Rule.SIBLING, echo))
            elif is_generated(value):
                node.leave_out(key, Reason(Rule.GENERATED))


def _leave_out_uneven_taints(pool: str, nodes: Sequence[SortedNode]) -> None:
    holders = Counter(key for node in nodes for key in node.taken if key[0] is Field.TAINT)
    for node in nodes:
        for key in node.assumed:
            if 0 < holders[key] < len(nodes):
                node.leave_out(key, Reason(Rule.SOME_OF_POOL, pool))


def _leave_out_ids(pool: str, nodes: Sequence[SortedNode]) -> None:
    """Nobody gives each node of a provider's pool a number by hand, and it would get them listed by name."""
    for key in nodes[0].assumed if len(nodes) > 1 else ():
        values = {node.taken.get(key, "") for node in nodes if key not in node.proven}
        if len(values) == len(nodes) and all(map(looks_like_an_id, values)):
            for node in nodes:
                node.leave_out(key, Reason(Rule.PER_NODE, pool))
