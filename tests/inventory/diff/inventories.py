"""Inventories for tests, written to a file and read as a user's would be, and nodes to hold them against."""

import json
from dataclasses import replace

from nodeplan.cluster.nodes import read_nodes
from nodeplan.inventory.load import load_inventory
from nodeplan.kube.resources import NODES
from nodeplan.operations.api import Labeler
from nodeplan.plan.build.node_steps import Planner
from nodeplan.plan.build.undo import plan_undo

RECORD = "example.com/nodeplan-owned"


def write_inventory(folder, nodes=None, **fields):
    """`nodes` maps a name to the rest of its entry. The prefix is example.com unless given."""
    entries = [{"name": name, **entry} for name, entry in (nodes or {}).items()]
    content = {"cluster": "prod", "label_prefix": "example.com", "nodes": entries, **fields}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "cluster.yaml").write_text(json.dumps(content, indent=1))
    return folder


def inventory(folder, nodes=None, **fields):
    return load_inventory(write_inventory(folder, nodes, **fields))


def record(**keys):
    """Annotations that say the inventory `prod` owns these `labels`, `taints` and `annotations`."""
    return {RECORD: json.dumps({"version": 2, "inventories": {"prod": keys}}, separators=(",", ":"))}


def unnamed_record(**keys):
    """The same in version 1, which names no inventory."""
    return {RECORD: json.dumps({"version": 1, **keys}, separators=(",", ":"))}


def settings_of(node):
    """All that nodeplan can change on a node as the API gives it."""
    metadata = node["metadata"]
    return {
        "labels": metadata.get("labels") or {},
        "taints": node.get("spec", {}).get("taints") or [],
        "annotations": metadata.get("annotations") or {},
    }


def stored(mock, name):
    return settings_of(mock.read(NODES, name))


def lines(plan):
    return [str(change) for change in plan.changes]


async def planned(backend, wanted, **options):
    return Planner(wanted, **options).plan(await read_nodes(backend))


async def applied(backend, wanted, journal=None, **options):
    return await Labeler(backend, journal=journal).apply_plan(await planned(backend, wanted, **options))


async def undo_plan(backend, journal, **target):
    """Of the latest apply, for a cluster that is reached as `target` says."""
    entry = journal.latest(live=backend.target.live)
    return plan_undo(entry, await read_nodes(backend), replace(backend.target, **target))
