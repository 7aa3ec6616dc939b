"""Playing metrics-server, as far as an eviction can tell."""

from contextlib import suppress

from nodeplan.cluster.backend.mock._objects import Key, Object, decoded, merge_patched
from nodeplan.cluster.backend.mock._store import Store
from nodeplan.kube.kinds import dig, dig_list, dig_text
from nodeplan.kube.quantity import thousandths
from nodeplan.kube.resources import NODE_METRICS, POD_METRICS


def forget_usage(store: Store, pod: Object) -> None:
    """Takes what a pod used off its node. Its replacement reports nothing."""
    own = Key.at(POD_METRICS, pod["metadata"]["name"], pod["metadata"]["namespace"])
    of_node = Key.at(NODE_METRICS, dig_text(pod, "spec", "nodeName"))
    if not (content := store.find(own)):
        return
    store.remove(own)
    if not (whole := decoded(store.find(of_node) or b"{}")):
        return
    parts = [whole, *dig_list(decoded(content), "containers")]
    # A figure that cannot be read shows as none, so there is nothing to take off.
    with suppress(ValueError):
        left = {}
        for name in ("cpu", "memory"):
            total, *used = (thousandths(str(dig(part, "usage", name) or 0)) for part in parts)
            left[name] = f"{max(total - sum(used), 0)}m"
        store.save(of_node, merge_patched(whole, {"usage": left}))
