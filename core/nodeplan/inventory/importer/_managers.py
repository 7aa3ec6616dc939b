"""What a node's managedFields say: that a person set a key, that a program did, or nothing."""

import re
from functools import lru_cache

from nodeplan.inventory.diff.ownership import Key
from nodeplan.inventory.importer.nodes import ImportNode, ManagedFields
from nodeplan.kube.node import Field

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
