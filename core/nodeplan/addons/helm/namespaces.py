"""Finding the one namespace that has certain labels."""

from collections.abc import Mapping

from nodeplan.cluster.backend.errors import Forbidden, NotFound
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import Named
from nodeplan.cluster.listing import list_all
from nodeplan.errors import NodeplanError
from nodeplan.kube.resources import NAMESPACES


class NamespaceLookupError(NodeplanError):
    title = "Namespace not found"


class NoNamespace(NamespaceLookupError):
    pass


class SeveralNamespaces(NamespaceLookupError):
    title = "Ambiguous namespace"


async def lacks_namespace(backend: Backend, name: str) -> bool:
    if name == "kube-system":  # Every cluster has it, though a dump for the mock may not.
        return False
    try:
        await backend.get(NAMESPACES, name)
    except NotFound:
        return True
    except Forbidden:
        # Someone who may install into a namespace need not be allowed to read it.
        return False
    return False


async def find_namespace(backend: Backend, labels: Mapping[str, str]) -> str:
    """A terminating namespace counts. Raises NamespaceLookupError, or BackendError if the API fails."""
    if not labels:
        raise NamespaceLookupError("An empty selector would match every namespace. Give it a label.")
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    found = await list_all(backend, NAMESPACES, Named, label_selector=selector)
    names = sorted(namespace.metadata.name for namespace in found)
    if not names:
        raise NoNamespace(
            f"no namespace has the labels {selector}. If a manifest creates it, first apply --only manifests."
        )
    if len(names) > 1:
        raise SeveralNamespaces(
            f"several namespaces have the labels {selector}: {', '.join(names)}. Narrow the selector."
        )
    return names[0]
