"""The `nodeSelector` and `tolerations` that put a pod on certain nodes. Every call gives a fresh copy."""

from collections.abc import Collection
from typing import Any

from nodeplan.errors import NodeplanError
from nodeplan.inventory.entries.releases import BOOTSTRAP, BUILT_IN_PLACEMENTS, unknown_placement
from nodeplan.inventory.model import Inventory, Profile
from nodeplan.kube.node import Effect, Field, Node, Taint
from nodeplan.kube.topology import CONTROL_PLANE_ROLE, MASTER_ROLE, is_control_plane

_CILIUM_KEY = "node.cilium.io/agent-not-ready"
_UNINITIALIZED_KEY = "node.cloudprovider.kubernetes.io/uninitialized"


def control_plane_selector() -> dict[str, str]:
    return {CONTROL_PLANE_ROLE: ""}


def control_plane_tolerations() -> list[dict[str, str]]:
    return [_tolerating(Taint(CONTROL_PLANE_ROLE, Effect.NO_SCHEDULE.value))]


def bootstrap_tolerations() -> list[dict[str, str]]:
    """The tolerations of what must start before nodes are initialised, without the control plane's."""
    return [
        _tolerating(Taint(key, Effect.NO_SCHEDULE.value, "true")) for key in (_UNINITIALIZED_KEY, _CILIUM_KEY)
    ]


def placement_for(name: str, inventory: Inventory | None) -> dict[str, Any]:
    """The placement of `control-plane`, `bootstrap` or a profile. The first two hide a profile."""
    if name in BUILT_IN_PLACEMENTS:
        more = bootstrap_tolerations() if name == BOOTSTRAP else []
        return {"nodeSelector": control_plane_selector(), "tolerations": control_plane_tolerations() + more}
    profiles = inventory.profiles if inventory else {}
    if inventory is None or name not in profiles:
        raise NodeplanError(unknown_placement(name, profiles))
    return profile_placement(inventory.for_placement(name))


def profile_placement(profile: Profile) -> dict[str, Any]:
    """Selects all its labels, and tolerates exactly its taints."""
    labels, taints = profile.values[Field.LABEL], profile.values[Field.TAINT]
    return {
        "nodeSelector": {key: setting.value for key, setting in labels.items()},
        "tolerations": [_tolerating(Taint.from_identity(key, taint.value)) for key, taint in taints.items()],
    }


def why_nowhere(name: str, nodes: Collection[Node]) -> str:
    """A sentence, after a space, on the likely reason that a built-in placement fits none of the nodes."""
    if name not in BUILT_IN_PLACEMENTS:
        return ""
    controllers = [node for node in nodes if is_control_plane(node)]
    taints = {taint.identity for node in controllers for taint in node.taints}
    if not controllers:
        return " A hosted control plane has no such nodes: use a profile."
    if f"{MASTER_ROLE}:{Effect.NO_SCHEDULE}" in taints:
        return f" This cluster still taints with {MASTER_ROLE}: add that toleration to the values."
    if f"{_CILIUM_KEY}:{Effect.NO_EXECUTE}" in taints:
        return (
            " Cilium's taint is NoExecute here, which no built-in placement tolerates: add it to the values."
        )
    return " For a control plane with taints of its own, use a profile that declares them."


def _tolerating(taint: Taint) -> dict[str, str]:
    return {"key": taint.key, **({"value": taint.value} if taint.value else {}), "effect": taint.effect}
