"""The plan that takes back an apply."""

from collections.abc import Mapping

from nodeplan.backend.protocol import Target
from nodeplan.errors import NodeplanError
from nodeplan.kube.node import Node
from nodeplan.nodes.change import Change
from nodeplan.nodes.diff import NodeDiff, Plan, SyncState
from nodeplan.nodes.ownership import UnreadableRecord, parse_record
from nodeplan.plan.journal import JournalEntry, JournalNode

_NOTICE = (
    "Undo leaves the YAML alone, so the next plan will show these changes again. "
    "It cannot bring pods back, and leaves manifests, releases and tags as they are."
)


def plan_undo(entry: JournalEntry, nodes: Mapping[str, Node], target: Target) -> Plan:
    """Keys that changed since, and nodes that were replaced, are passed over with a warning."""
    _require_same_cluster(entry, nodes, target)
    tried = {done.name: done for done in entry.nodes if done.may_be_written}
    plans = {name: _undo_node(done, nodes.get(name)) for name, done in tried.items()}
    return Plan(entry.cluster, plans, lambda node: _undo_node(tried[node.name], node), _NOTICE, entry.id)


def _require_same_cluster(entry: JournalEntry, nodes: Mapping[str, Node], target: Target) -> None:
    # Two signs of three: a tunnel's port and a context's name change or get reused, and nodes get replaced.
    knows_a_node = any(done.name in nodes and nodes[done.name].uid == done.uid for done in entry.nodes)
    signs = [entry.server == target.server, entry.context == target.context, knows_a_node]
    if entry.live != target.live or sum(signs) < 2:
        raise NodeplanError(
            f"The apply {entry.id} was made on another cluster: {entry.context} ({entry.server}), not "
            f"{target.context} ({target.server}). Use that context, or choose from: nodeplan history"
        )


def _undo_node(done: JournalNode, node: Node | None) -> NodeDiff:
    if node is None or node.uid != done.uid:
        fate = "deleted" if node is None else "replaced by another of its name"
        return NodeDiff(done.name, SyncState.UNMANAGED, node, warnings=(f"passed over: it was {fate}.",))
    try:
        owned = parse_record(node.annotations.get(done.record_key))
    except UnreadableRecord as error:
        return NodeDiff(done.name, SyncState.INVALID, node, problems=(f"its {done.record_key} {error}",))

    changes, warnings, owned_after = [], [], set(owned)
    for past in done.changes:
        target = past.field, past.key
        now = node.values(past.field).get(past.key), target in owned
        if now == (past.value, past.owned_after and bool(done.record_key)):
            changes.append(Change.between(node.name, *target, past.value, past.old, done.record_key))
            (owned_after.add if past.owned_before else owned_after.discard)(target)
        elif now != (past.old, past.owned_before):
            warnings.append(f"passed over: the {past.field} {past.key} has changed since.")
    return NodeDiff(
        node.name,
        SyncState.DRIFTED if changes else SyncState.IN_SYNC,
        node,
        changes=tuple(changes),
        record_key=done.record_key,
        owned=owned,
        owned_after=frozenset(owned_after),
        warnings=tuple(warnings),
        former_taints=done.former_taints,
    )
