"""Any sequence of inventories, with other writers in between, against an independent account of ownership."""

import asyncio
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.kube.resources import NODES
from nodeplan.operations.api import Labeler
from nodeplan.plan.journal import Journal
from tests.inventory.diff.inventories import RECORD, applied, inventory, planned, stored, undo_plan
from tests.support.objects import node_object

_KEYS = [
    *(("labels", key) for key in ["example.com/a", "example.com/b", "other.io/a", "bare"]),
    *(("taints", key) for key in ["t:NoSchedule", "t:NoExecute", "example.com/a:NoExecute"]),
    *(("annotations", key) for key in ["example.com/a", "note"]),
]
_VALUES = st.dictionaries(st.sampled_from(_KEYS), st.sampled_from(["", "1.10", "no"]))
_ROUNDS = st.lists(st.tuples(_VALUES, _VALUES, st.booleans()), min_size=1, max_size=4)


def _of(field, values):
    return {key: value for (kind, key), value in values.items() if kind == field}


def _taints(values, **more):
    pairs = _of("taints", values).items()
    return [
        dict(zip(["key", "effect"], key.split(":"), strict=True)) | ({"value": value} if value else {}) | more
        for key, value in pairs
    ]


def _entry(values):
    labels = {key if "/" in key else f"/{key}": value for key, value in _of("labels", values).items()}
    return {"labels": labels, "taints": _taints(values), "annotations": _of("annotations", values)}


def _by_key(node):
    """A taint's value is the whole taint, so that `timeAdded` counts."""
    values = {(field, key): node[field][key] for field in ("labels", "annotations") for key in node[field]}
    values.pop(("annotations", RECORD), None)
    return values | {("taints", f"{taint['key']}:{taint['effect']}"): taint for taint in node["taints"]}


def _plain(value):
    return value.get("value", "") if isinstance(value, dict) else value


def _meddle(mock, values):
    kept = [
        it for it in stored(mock, "a")["taints"] if ("taints", f"{it['key']}:{it['effect']}") not in values
    ]
    metadata = {field: _of(field, values) for field in ("labels", "annotations")}
    taints = kept + _taints(values, timeAdded="2026-01-01T00:00:00Z")
    mock.edit(NODES, "a", {"metadata": metadata, "spec": {"taints": taints}})


async def _play(folder, rounds, prune):
    mock, journal, owned = MockBackend([node_object("a")]), Journal(folder), set()
    for theirs, declared, adopt in rounds:
        _meddle(mock, theirs)
        start, wanted = stored(mock, "a"), inventory(folder, {"a": _entry(declared)}, prune=prune)
        result = await applied(mock, wanted, journal, adopt=adopt)
        end = stored(mock, "a")
        before, after = _by_key(start), _by_key(end)

        assert not result.failures and not (await planned(mock, wanted, adopt=adopt)).nodes
        for key in _KEYS:
            pruned = prune == "prefix" and key[0] == "labels" and key[1].startswith("example.com/")
            if key in declared:
                assert _plain(after[key]) == declared[key]
            else:
                assert after.get(key) == (None if pruned or key in owned else before.get(key))
        owned = {key for key in declared if adopt or key in owned or _plain(before.get(key)) != declared[key]}

        if result.applied:
            for expected in (start, end):
                await Labeler(mock, journal=journal).apply_plan(await undo_plan(mock, journal))
                assert stored(mock, "a") == expected


@settings(max_examples=120)
@given(_ROUNDS, st.sampled_from(["prefix", "owned"]))
def test_apply_settles_spares_what_is_not_ours_and_can_be_undone_and_redone(rounds, prune):
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(_play(Path(folder), rounds, prune))
