"""What the user can choose about planning and applying manifests."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ManifestOptions:
    force_conflicts: bool = False
    """Take over fields that another manager owns."""
    wait: bool = True
    """Wait for workloads where a dependant needs them. CRDs and webhooks are waited for in any case."""
    timeout: float = 300
    """Seconds, for each wait."""
    concurrency: int = 16
