"""Keep Kubernetes node labels, taints and annotations in YAML, and apply them safely.

The names in `__all__` are the public API; every submodule is internal. Each name is imported on first use,
so that a command pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nodeplan.addons.manifests.ordering import order_manifests as order_manifests
    from nodeplan.addons.manifests.reading import read_manifests as read_manifests
    from nodeplan.cluster.backend.errors import BackendError as BackendError
    from nodeplan.cluster.backend.live.backend import LiveBackend as LiveBackend
    from nodeplan.cluster.backend.mock.backend import MockBackend as MockBackend
    from nodeplan.cluster.backend.protocol import Backend as Backend
    from nodeplan.cluster.nodes import read_nodes as read_nodes
    from nodeplan.errors import InputError as InputError
    from nodeplan.errors import NodeplanError as NodeplanError
    from nodeplan.inventory.diff.change import Change as Change
    from nodeplan.inventory.load import load_inventory as load_inventory
    from nodeplan.inventory.model import Inventory as Inventory
    from nodeplan.kube.node import Field as Field
    from nodeplan.operations.api import Labeler as Labeler
    from nodeplan.operations.api import apply_cluster as apply_cluster
    from nodeplan.operations.api import plan_cluster as plan_cluster
    from nodeplan.plan.build.node_steps import Planner as Planner
    from nodeplan.plan.build.undo import plan_undo as plan_undo
    from nodeplan.plan.execute.batches import Rollout as Rollout
    from nodeplan.plan.journal import Journal as Journal
    from nodeplan.plan.model import Plan as Plan
    from nodeplan.plan.results import ApplyResult as ApplyResult
    from nodeplan.plan.results import SyncResult as SyncResult
    from nodeplan.steps import Operation as Operation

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

__all__ = list(_MODULES)

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
