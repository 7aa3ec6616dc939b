"""Keep Kubernetes node labels, taints and annotations in YAML, and apply them safely.

The names in `__all__` are the public API; every submodule is internal. Each name is imported on first use,
so that a command pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nodeplan.addons.manifests.ordering import order_manifests
    from nodeplan.addons.manifests.reading import read_manifests
    from nodeplan.cluster.backend.errors import BackendError
    from nodeplan.cluster.backend.live.backend import LiveBackend
    from nodeplan.cluster.backend.mock.backend import MockBackend
    from nodeplan.cluster.backend.protocol import Backend
    from nodeplan.cluster.nodes import read_nodes
    from nodeplan.errors import InputError, NodeplanError
    from nodeplan.inventory.diff.change import Change
    from nodeplan.inventory.load import load_inventory
    from nodeplan.inventory.model import Inventory
    from nodeplan.kube.node import Field
    from nodeplan.operations.api import Labeler, apply_cluster, plan_cluster
    from nodeplan.plan.build.node_steps import Planner
    from nodeplan.plan.build.undo import plan_undo
    from nodeplan.plan.execute.batches import Rollout
    from nodeplan.plan.journal import Journal
    from nodeplan.plan.model import Plan
    from nodeplan.plan.results import ApplyResult, SyncResult
    from nodeplan.steps import Operation

__all__ = [
    "ApplyResult",
    "Backend",
    "BackendError",
    "Change",
    "Field",
    "InputError",
    "Inventory",
    "Journal",
    "Labeler",
    "LiveBackend",
    "MockBackend",
    "NodeplanError",
    "Operation",
    "Plan",
    "Planner",
    "Rollout",
    "SyncResult",
    "apply_cluster",
    "load_inventory",
    "order_manifests",
    "plan_cluster",
    "plan_undo",
    "read_manifests",
    "read_nodes",
]

_MODULES = {
    "ApplyResult": "plan.results",
    "Backend": "cluster.backend.protocol",
    "BackendError": "cluster.backend.errors",
    "Change": "inventory.diff.change",
    "Field": "kube.node",
    "InputError": "errors",
    "Inventory": "inventory.model",
    "Journal": "plan.journal",
    "Labeler": "operations.api",
    "LiveBackend": "cluster.backend.live.backend",
    "MockBackend": "cluster.backend.mock.backend",
    "NodeplanError": "errors",
    "Operation": "steps",
    "Plan": "plan.model",
    "Planner": "plan.build.node_steps",
    "Rollout": "plan.execute.batches",
    "SyncResult": "plan.results",
    "apply_cluster": "operations.api",
    "load_inventory": "inventory.load",
    "order_manifests": "addons.manifests.ordering",
    "plan_cluster": "operations.api",
    "plan_undo": "plan.build.undo",
    "read_manifests": "addons.manifests.reading",
    "read_nodes": "cluster.nodes",
}

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
