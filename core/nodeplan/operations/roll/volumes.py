"""Waiting until evicted pods' volumes have left a node. An earlier reboot can strand them there."""

from collections.abc import Collection, Iterable, Sequence

from nodeplan.cluster.backend.errors import Forbidden
from nodeplan.cluster.backend.replies import decode
from nodeplan.cluster.pods import Pod
from nodeplan.cluster.reading import read_kind
from nodeplan.cluster.state import ClusterState
from nodeplan.cluster.storage import ATTACHMENT_KIND, CLAIM_KIND, VOLUME_KIND
from nodeplan.kube.node import Wire
from nodeplan.kube.resources import CLAIMS, NODES, VOLUMES
from nodeplan.operations.roll.context import Context
from nodeplan.operations.roll.record import NodeRecord
from nodeplan.operations.roll.waiting import NotYet, until
from nodeplan.text import listed


class _Attached(Wire, frozen=True):
    name: str = ""


class _Status(Wire, frozen=True):
    volumes_in_use: tuple[str, ...] = ()
    volumes_attached: tuple[_Attached, ...] = ()


class _NodeVolumes(Wire, frozen=True):
    status: _Status = _Status()


def note_leaving_volumes(
    context: Context, node: NodeRecord, state: ClusterState, evicted: Collection[str]
) -> None:
    """Records the volumes of the evicted pods, less those that a pod which stays also uses."""
    pods, claims, volumes = state.pods_on(node.name), state.of(CLAIM_KIND), state.of(VOLUME_KIND)
    leaving = _claims(pod for pod in pods if pod.uid in evicted)
    leaving -= _claims(pod for pod in pods if pod.uid not in evicted)
    for kind in (CLAIMS, VOLUMES):
        if leaving and kind in state.unread:
            context.warn_once(f"Volumes may still be attached when the command runs: {state.unread[kind]}")
    for name in (claims[key].volume for key in leaving if key in claims and claims[key].volume):
        volume = volumes.get(name)
        is_csi = volume and volume.driver
        node.volumes[name] = f"kubernetes.io/csi/{volume.driver}^{volume.handle}" if volume and is_csi else ""


def _claims(pods: Iterable[Pod]) -> set[str]:
    return {f"{pod.namespace}/{claim}" for pod in pods for claim in pod.claims}


async def wait_for_detach(context: Context, nodes: Sequence[NodeRecord]) -> None:
    """A node that is down cannot unmount anything, and nothing detaches in a mock cluster."""
    backend = context.backend
    waiting = [node for node in nodes if node.volumes and node.was_ready and backend.target.live]

    async def are_detached() -> None:
        try:
            attachments = set((await read_kind(backend, ATTACHMENT_KIND)).values())
        except Forbidden as error:
            attachments = set()
            context.warn_once(f"Only a node's own status tells whether its volumes are detached: {error}")
        for node in waiting:
            status = decode(await backend.get(NODES, node.name), _NodeVolumes).status
            reported = {*status.volumes_in_use, *(volume.name for volume in status.volumes_attached)}
            if attached := [
                name
                for name, in_status in sorted(node.volumes.items())
                if in_status in reported or (node.name, name) in attachments
            ]:
                raise NotYet(f"the volume {listed(attached, 3)} to detach from {node.name}")

    if waiting:
        await until(are_detached, context.record.settings.ready_timeout, context.on_wait)
