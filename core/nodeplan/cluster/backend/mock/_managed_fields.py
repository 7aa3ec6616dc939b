"""Who set which field, as `metadata.managedFields` records it.

Every list counts as one field. That is true of a node's taints; the real server also tracks the items of
some lists, such as containers, one by one.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from nodeplan.cluster.backend.errors import Conflict
from nodeplan.cluster.backend.mock._objects import Object, merge_patched, now
from nodeplan.kube.kinds import dig

_Path = tuple[str, ...]
_OWNABLE_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")


def updated(old: Object, new: Object, manager: str) -> Object:
    """`new`, where the manager has taken over every field that differs from `old`."""
    before, after = _leaves(old), _leaves(new)
    changed = [path for path, value in after.items() if before.get(path) != value]
    lost = [*changed, *(path for path in before if path not in after)]
    if not lost:
        return new
    mine, others = _split(new, manager, "Update")
    fields = merge_patched(_without(mine.get("fieldsV1", {}), lost), _tree(changed))
    return _with_entries(new, [*_stripped(others, lost), _entry(new, manager, "Update", fields)])


def applied(old: Object, manifest: Object, manager: str, *, force: bool) -> Object:
    """Server-side apply of the manifest to `old`, which is empty for a new object."""
    wanted = _leaves(manifest)
    changed = [path for path, value in wanted.items() if dig(old, *path) != value]
    mine, others = _split(old, manager, "Apply")
    if not force:
        _refuse_conflicts(others, changed)
    dropped = [
        path
        for path in _paths(mine.get("fieldsV1", {}))
        if dig(old, *path) is not None and not any(_owns(other, path) for other in others)
        if path not in wanted
    ]
    for path in dropped:
        old = _removed(old, path)
    new: Object = merge_patched(old, manifest)
    if not changed and mine.get("fieldsV1", {}) == _tree(wanted):
        return new
    return _with_entries(new, [_entry(new, manager, "Apply", _tree(wanted)), *_stripped(others, changed)])


def _refuse_conflicts(others: list[Object], changed: list[_Path]) -> None:
    causes = [
        {
            "reason": "FieldManagerConflict",
            "message": f'conflict with "{other.get("manager")}"',
            "field": "." + ".".join(path),
        }
        for other in others
        for path in changed
        if _owns(other, path)
    ]
    if causes:
        listed = ", ".join(f"{cause['message']}: {cause['field']}" for cause in causes)
        message = f"Apply failed with {len(causes)} conflict{'s' * (len(causes) > 1)}: {listed}"
        status = {"kind": "Status", "code": 409, "reason": "Conflict", "message": message}
        raise Conflict(message, status | {"details": {"causes": causes}})


def _leaves(content: Object) -> dict[_Path, Any]:
    def walk(value: Any, path: _Path) -> Iterator[tuple[_Path, Any]]:
        if isinstance(value, dict):
            for key, item in value.items():
                yield from walk(item, (*path, key))
        elif value is not None:
            yield path, value

    ownable = {key: value for key, value in content.items() if key not in ("apiVersion", "kind", "status")}
    ownable["metadata"] = {key: dig(content, "metadata", key) for key in _OWNABLE_METADATA}
    return dict(walk(ownable, ()))


def _tree(paths: Iterable[_Path]) -> Object:
    root: Object = {}
    for path in paths:
        branch = root
        for step in path:
            branch = branch.setdefault(f"f:{step}", {})
    return root


def _paths(tree: Object, above: _Path = ()) -> Iterator[_Path]:
    fields = {
        key[2:]: branch for key, branch in tree.items() if key.startswith("f:") and isinstance(branch, dict)
    }
    if above and not fields:
        yield above
    for name, branch in fields.items():
        yield from _paths(branch, (*above, name))


def _owns(entry: Object, path: _Path) -> bool:
    return dig(entry, "fieldsV1", *(f"f:{step}" for step in path)) is not None


def _removed(tree: Object, path: _Path) -> Object:
    """A copy without the path, and without the parents that this leaves empty."""
    if not isinstance(tree, dict) or path[0] not in tree:
        return tree
    rest = _removed(tree[path[0]], path[1:]) if path[1:] else None
    return {**tree, path[0]: rest} if rest else {key: item for key, item in tree.items() if key != path[0]}


def _without(tree: Object, paths: Iterable[_Path]) -> Object:
    for path in paths:
        tree = _removed(tree, tuple(f"f:{step}" for step in path))
    return tree


def _stripped(entries: list[Object], paths: list[_Path]) -> list[Object]:
    return [{**entry, "fieldsV1": _without(entry.get("fieldsV1", {}), paths)} for entry in entries]


def _split(content: Object, manager: str, operation: str) -> tuple[Object, list[Object]]:
    """The manager's own entry, and the others."""
    entries = dig(content, "metadata", "managedFields") or []
    own = (
        entry for entry in entries if (entry.get("manager"), entry.get("operation")) == (manager, operation)
    )
    mine: Object = next(own, {})
    return mine, [entry for entry in entries if entry is not mine]


def _entry(content: Object, manager: str, operation: str, fields: Object) -> Object:
    return {
        "manager": manager,
        "operation": operation,
        "apiVersion": content["apiVersion"],
        "time": now(),
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    }


def _with_entries(content: Object, entries: list[Object]) -> Object:
    kept = [entry for entry in entries if entry["fieldsV1"]]
    result: Object = merge_patched(content, {"metadata": {"managedFields": kept or None}})
    return result
