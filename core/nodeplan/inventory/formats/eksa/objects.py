"""Finding the one `Cluster` among a file's documents, and the objects that it refers to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from nodeplan.errors import InputError, Location, Problem
from nodeplan.files.tree import Document
from nodeplan.files.validation import validated
from nodeplan.inventory.formats.eksa.fields import Fields, Section, field_at, problem_at, text_at
from nodeplan.text import listed, suggestion

API_VERSION = "anywhere.eks.amazonaws.com/v1alpha1"
NUTANIX_DATACENTER = "NutanixDatacenterConfig"
NAMESPACE = "eksa-system"
"""Where EKS Anywhere keeps the Cluster API objects of every cluster."""

Spec = TypeVar("Spec", bound=Fields)


@dataclass(frozen=True)
class Placed(Generic[Spec]):
    """An object's checked `spec`, with its document to place messages by."""

    spec: Spec
    document: Document


class _WithSpec(Fields, Generic[Spec]):
    spec: Section[Spec]


def checked(model: type[Spec], document: Document | None, problems: list[Problem]) -> Placed[Spec] | None:
    whole = document and validated(_WithSpec[model], document, problems)  # type: ignore[valid-type]
    return Placed(whole.spec, document) if document and whole else None


def _no_cluster(documents: Sequence[Document], path: Path) -> Problem:
    for document in documents:
        if text_at(document, "kind") == "Cluster":
            found = text_at(document, "apiVersion")[:80]
            return problem_at(
                document, "apiVersion", f"expected {API_VERSION} for a Cluster, found {found!a}."
            )
    return Problem(Location(path), f"has no object with kind: Cluster and apiVersion: {API_VERSION}.")


class Objects:
    """Raises InputError unless there is exactly one `Cluster`."""

    def __init__(self, documents: Sequence[Document], path: Path) -> None:
        self._by_kind: dict[str, list[Document]] = defaultdict(list)
        for document in documents:
            if text_at(document, "apiVersion") == API_VERSION:
                self._by_kind[text_at(document, "kind")].append(document)
        if not (clusters := self._by_kind["Cluster"]):
            raise InputError([_no_cluster(documents, path)])
        self.cluster, *others = clusters
        if others:
            message = f"there is already a Cluster at {self.cluster.location}. Keep one to a file."
            raise InputError(problem_at(other, "kind", message) for other in others)

    @property
    def datacenter_kind(self) -> str:
        return text_at(self.cluster, "spec.datacenterRef.kind")

    def paths(self, path: str) -> list[str]:
        """Of each item of a list in the `Cluster`."""
        return [f"{path}.{index}" for index, _ in enumerate(field_at(self.cluster, path).items())]

    def resolve(self, path: str, kinds: tuple[str, ...], problems: list[Problem]) -> Document | None:
        """What the reference at a path of the `Cluster` names. An incomplete one is its model's to report."""
        kind, name = text_at(self.cluster, f"{path}.kind"), text_at(self.cluster, f"{path}.name")
        if not kind or not name:
            return None
        names = [text_at(document, "metadata.name") for document in self._by_kind[kind]]
        found = [document for document, own in zip(self._by_kind[kind], names, strict=True) if own == name]
        if kind not in kinds:
            message = f"expected the kind {' or '.join(kinds)}, found {kind!r}."
        elif not found:
            message = f"the file has no {kind} named {name!r}.{suggestion(name, names) or ' Add it.'}"
        elif len(found) > 1:
            lines = listed([str(document.line) for document in found])
            message = f"{kind} {name!r} is defined more than once, on lines {lines}. Keep one."
        else:
            return found[0]
        problems.append(problem_at(self.cluster, path, message))
        return None
