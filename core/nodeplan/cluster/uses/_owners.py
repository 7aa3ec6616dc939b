"""Which workload an admin would edit to change a pod, a ReplicaSet or a Job. Pure."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from nodeplan.kube.kinds import dig, dig_list, dig_text


class Subject(NamedTuple):
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, kind: str, content: Any) -> "Subject":
        return cls(kind, dig_text(content, "metadata", "namespace"), dig_text(content, "metadata", "name"))

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def workload_of(subject: Subject, content: Any, known: Mapping[Subject, Any]) -> Subject:
    """`known` has the ReplicaSets and Jobs that were read. Anything else is its own workload."""
    owners = dig_list(content, "metadata", "ownerReferences")
    controller = next((owner for owner in owners if dig(owner, "controller")), None)
    # A static pod is owned by its Node.
    if subject.kind not in ("Pod", "ReplicaSet", "Job") or dig_text(controller, "kind") in ("", "Node"):
        return subject
    owner = Subject(dig_text(controller, "kind"), subject.namespace, dig_text(controller, "name"))
    if subject.kind != "Pod":
        return owner
    if owner in known:
        return workload_of(owner, known[owner], {})
    suffix = "-" + dig_text(content, "metadata", "labels", "pod-template-hash")
    if owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
        return Subject("Deployment", owner.namespace, owner.name.removesuffix(suffix))
    return owner


def is_finished(subject: Subject, content: Any, workload: Subject) -> bool:
    """Whether it has no pod to run, and will get none."""
    if subject.kind == "Pod":
        return dig(content, "status", "phase") in ("Succeeded", "Failed")
    if subject.kind == "Job":
        conditions = dig_list(content, "status", "conditions")
        return any(
            dig(it, "type") in ("Complete", "Failed") and dig(it, "status") == "True" for it in conditions
        )
    return subject.kind == "ReplicaSet" and workload != subject and dig(content, "spec", "replicas") == 0
