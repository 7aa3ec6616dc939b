"""A draft as the text of `cluster.yaml`, laid out as a person would. Pure."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from nodeplan.files.yaml_writer import inline_scalar
from nodeplan.inventory.importer._drafting import Draft, DraftNode
from nodeplan.inventory.importer._kinds import Chosen
from nodeplan.inventory.model import Prune
from nodeplan.inventory.values import Role, written_label_key
from nodeplan.kube.node import Field
from nodeplan.text import listed, printable

_WIDTH = 110


def lay_out(draft: Draft, cluster: str, context: str, cluster_id: str) -> str:
    sections = [
        _settings(draft, cluster, context, cluster_id),
        _profiles(draft),
        _pools(draft),
        _nodes(draft),
    ]
    return "\n\n".join(filter(None, map("\n".join, sections))) + "\n"


def _settings(draft: Draft, cluster: str, context: str, cluster_id: str) -> Iterator[str]:
    yield from _comment(
        "Imported by nodeplan. What kubelets, cloud providers and controllers set is left out."
    )
    if draft.doubtful:
        keys = listed(draft.doubtful, 20)
        yield from _comment(f"So are annotations that may be secret or a program's state: {keys}.")
    yield f"cluster: {inline_scalar(cluster)}"
    if context:
        yield f"context: {inline_scalar(context)}"
    if cluster_id:
        yield from _comment("The UID of the kube-system namespace. Any other cluster is refused.")
        yield f"cluster_id: {inline_scalar(cluster_id)}"
    prefix = draft.label_prefix
    yield ""
    if prefix:
        yield from _comment(f"The label key `rack` means {prefix}/rack. For a bare key, write `/rack`.")
    else:
        yield from _comment("With a domain here, such as example.com, the key `rack` means example.com/rack.")
    if draft.continues_record:
        yield from _comment(
            "Nodes hold a record of what nodeplan set under this prefix. This file carries it on."
        )
    yield f"label_prefix: {inline_scalar(prefix)}"
    yield from _comment(
        "nodeplan removes only what it owns. Run `nodeplan apply --adopt` once, and from then on a value "
        "that you delete here is removed from its nodes."
    )
    yield f"prune: {Prune.OWNED}"
    if draft.strict_ignore:
        yield from _comment(
            "These taints may not be meant to last, so they are not declared. Take one off this list, and "
            "`plan --strict` reports it."
        )
        yield from _block({"strict_ignore": list(draft.strict_ignore)}, "")


def _profiles(draft: Draft) -> Iterator[str]:
    if draft.profiles:
        yield "profiles:"
    for name, values in draft.profiles.items():
        yield f"  {inline_scalar(name)}:{'' if values else ' {}'}"
        yield from _block(_sections(values, draft.label_prefix), "    ")


def _pools(draft: Draft) -> Iterator[str]:
    if draft.pools:
        yield from _comment("A node that joins one of these groups gets its profile at the next apply.")
        yield "pools:"
    for pool in draft.pools:
        selectors = {"selector": pool.group.selector, "annotation_selector": pool.group.annotation_selector}
        given: dict[str, Any] = {name: selector for name, selector in selectors.items() if selector}
        if pool.group.pattern:
            given["names"] = [pool.group.pattern]
        yield from _item({"name": pool.name, **given, "profile": pool.profile})


def _nodes(draft: Draft) -> Iterator[str]:
    if draft.nodes:
        yield "nodes:"
    ordered = sorted(draft.nodes, key=lambda node: (_paragraph(node), _natural(node.name)))
    for index, ((_, pool, _), nodes) in enumerate(groupby(ordered, _paragraph)):
        if index:
            yield ""
        if pool:
            yield f"  # These add to the pool {pool}. Delete a node's entry when the node is replaced."
        for node in nodes:
            yield from _item(_node_fields(node, draft.label_prefix))


def _node_fields(node: DraftNode, prefix: str) -> dict[str, Any]:
    fields = {"name": node.name}
    if node.is_controller:
        fields["role"] = Role.CONTROLLER.value
    sections = _sections(node.values, prefix)
    # Without the field, a label called `profile` would be taken for a slip in indentation.
    if node.profile or any("profile" in section for section in sections.values()):
        fields["profile"] = node.profile
    return fields | sections


def _paragraph(node: DraftNode) -> tuple[bool, str, str]:
    return not node.is_controller, node.pool, "" if node.is_controller else node.profile


def _natural(name: str) -> str:
    """So that node-2 comes before node-10."""
    return re.sub(r"\d+", lambda digits: digits.group().zfill(12), name)


def _sections(values: Chosen, prefix: str) -> dict[str, Any]:
    def of(field: Field) -> list[tuple[str, str]]:
        return sorted((key, value) for (kind, key), value in values.items() if kind is field)

    sections = {
        "labels": {written_label_key(key, prefix): value for key, value in of(Field.LABEL)},
        "taints": [Field.TAINT.spell(key, value) for key, value in of(Field.TAINT)],
        "annotations": dict(of(Field.ANNOTATION)),
    }
    return {name: section for name, section in sections.items() if section}


def _item(fields: Mapping[str, Any]) -> Iterable[str]:
    """On one line where it fits, unless it has free text or commas, which mean something else there."""
    is_simple = fields.keys().isdisjoint(("annotations", "annotation_selector")) and "," not in fields.get(
        "selector", ""
    )
    if is_simple and len(line := f"  - {_flow(fields)}") <= _WIDTH:
        return [line]
    first, *rest = _block(fields, "    ")
    return [f"  - {first.lstrip()}", *rest]


def _block(fields: Mapping[str, Any], indent: str) -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, str):
            yield f"{indent}{inline_scalar(name)}: {inline_scalar(value)}"
        else:
            yield f"{indent}{name}:"
            if isinstance(value, list):
                yield from (f"{indent}  - {inline_scalar(item)}" for item in value)
            else:
                yield from _block(value, f"{indent}  ")


def _flow(data: Any) -> str:
    if isinstance(data, str):
        return inline_scalar(data)
    if isinstance(data, list):
        return f"[{', '.join(map(_flow, data))}]"
    return "{" + ", ".join(f"{_flow(key)}: {_flow(value)}" for key, value in data.items()) + "}"


def _comment(text: str) -> list[str]:
    return textwrap.wrap(
        printable(text), _WIDTH, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False
    )
