"""Looking at an unfinished roll from outside, and giving it up."""

from collections.abc import Callable
from dataclasses import dataclass

from nodeplan.cluster.backend.errors import Forbidden
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.nodes import read_nodes
from nodeplan.nodes.hold import release_holds
from nodeplan.nodes.surge import Deployment, list_marked, restore_count, unknown_mark
from nodeplan.operations.roll.lease import Held, Lease, read_lease
from nodeplan.operations.roll.record import DamagedRecord, Record, RecordStore
from nodeplan.tasks import uninterrupted


@dataclass(frozen=True, slots=True)
class RollStatus:
    record: Record | None
    lease: Held | None
    surged: tuple[Deployment, ...]
    """The Deployments that a roll or a drain has surged."""
    damage: str = ""
    """Why the record that is there cannot be read."""

    @property
    def holder(self) -> str:
        """Empty unless the Lease is current."""
        return self.lease.spec.holder_identity if self.lease and self.lease.seconds_left else ""

    @property
    def is_clear(self) -> bool:
        return not (self.record or self.damage or self.surged)


async def read_status(backend: Backend) -> RollStatus:
    try:
        record, damage = await RecordStore(backend).read(), ""
    except DamagedRecord as error:
        record, damage = None, str(error)
    return RollStatus(record, await read_lease(backend), await _surged(backend, record), damage)


async def abort_roll(backend: Backend, say: Callable[[str], None]) -> Record | None:
    """Restores the replica counts, releases the held nodes, and clears the record.

    Raises LeaseHeld while the roll runs. Cordons stay: what the command has done to a node is not known.
    """
    lease, store = Lease(backend), RecordStore(backend)
    await lease.acquire(say)
    try:
        try:
            record = await store.read()
        except DamagedRecord:
            record = None
        for deployment in await _surged(backend, record):
            if deployment.mark is None:
                say(f"Left alone: {unknown_mark(deployment)}")
            elif said := await restore_count(
                backend, deployment.metadata.namespace, deployment.metadata.name
            ):
                say(said)
        await release_holds(backend, (await read_nodes(backend)).values())
        await store.delete()
        return record
    finally:
        await uninterrupted(lease.release())


async def _surged(backend: Backend, record: Record | None) -> tuple[Deployment, ...]:
    try:
        return tuple(await list_marked(backend))
    except Forbidden:
        if record and record.settings.drain.surge:
            raise
        return ()
