"""The `nodeSelector` and `tolerations` that put a pod on certain nodes. Every call gives a fresh copy."""

from typing import Any

from nodeplan.errors import NodeplanError
from nodeplan.inventory.model import Inventory, Profile
from nodeplan.inventory.releases import BOOTSTRAP, BUILT_IN_PLACEMENTS, unknown_placement
from nodeplan.kube.node import Effect, Field, Taint

CONTROL_PLANE_KEY = "node-role.kubernetes.io/control-plane"
CILIUM_KEY = "node.cilium.io/agent-not-ready"
_UNINITIALIZED_KEY = "node.cloudprovider.kubernetes.io/uninitialized"


def control_plane_selector() -> dict[str, str]:
    return {CONTROL_PLANE_KEY: ""}


def control_plane_tolerations() -> list[dict[str, str]]:
    return [_tolerating(Taint(CONTROL_PLANE_KEY, Effect.NO_SCHEDULE.value))]


def bootstrap_tolerations() -> list[dict[str, str]]:
    """For what must start before nodes are initialised. The control plane's toleration is not among them."""
    return [
        _tolerating(Taint(key, Effect.NO_SCHEDULE.value, "true")) for key in (_UNINITIALIZED_KEY, CILIUM_KEY)
    ]


def placement_for(name: str, inventory: Inventory | None) -> dict[str, Any]:
    """For `control-plane`, `bootstrap` or a profile. The first two need no inventory, and hide a profile."""
    if name in BUILT_IN_PLACEMENTS:
        more = bootstrap_tolerations() if name == BOOTSTRAP else []
        return {"nodeSelector": control_plane_selector(), "tolerations": control_plane_tolerations() + more}
    profiles = inventory.profiles if inventory else {}
    if name not in profiles:
        raise NodeplanError(unknown_placement(name, profiles))
    return profile_placement(profiles[name])


def profile_placement(profile: Profile) -> dict[str, Any]:
    """Selects all its labels, and tolerates exactly its taints."""
    labels, taints = profile.values[Field.LABEL], profile.values[Field.TAINT]
    return {
        "nodeSelector": {key: setting.value for key, setting in labels.items()},
        "tolerations": [_tolerating(Taint.from_identity(key, taint.value)) for key, taint in taints.items()],
    }


def _tolerating(taint: Taint) -> dict[str, str]:
    return {"key": taint.key, **({"value": taint.value} if taint.value else {}), "effect": taint.effect}
