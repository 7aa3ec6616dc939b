"""What the app was asked to open."""

from dataclasses import dataclass, field
from pathlib import Path

from nodeplan.cluster.connect import Access
from nodeplan.kube.scope import Scope
from nodeplan.plan.execute.batches import Rollout
from nodeplan.plan.journal import Journal
from nodeplan.steps import PartOptions


@dataclass(frozen=True, slots=True)
class Launch:
    path: Path
    access: Access
    cluster: str | None = None
    scope: Scope = field(default_factory=Scope)
    """The scope's selector starts as the filter, and its names as the marks."""
    journal: Journal = field(default_factory=Journal)
    rollout: Rollout = field(default_factory=Rollout)
    manifests: PartOptions = field(default_factory=PartOptions)
    tour: tuple[tuple[str, str], ...] = ()
    """In a demo, the keys to try, each with what it shows."""
