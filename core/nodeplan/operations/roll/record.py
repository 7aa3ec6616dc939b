"""How far a roll has come, kept in a ConfigMap so that anyone can carry it on."""

import asyncio
from contextlib import suppress
from datetime import datetime
from enum import StrEnum

import msgspec
from msgspec import Struct

from nodeplan.cluster.backend.errors import Conflict, NotFound
from nodeplan.cluster.backend.protocol import FIELD_MANAGER, Backend
from nodeplan.cluster.backend.replies import decode
from nodeplan.cluster.kind import Metadata
from nodeplan.errors import NodeplanError
from nodeplan.kube.node import Wire
from nodeplan.kube.resources import CONFIG_MAPS
from nodeplan.kube.selectors import Selector
from nodeplan.operations.roll.lease import NAME, NAMESPACE, LeaseTaken
from nodeplan.operations.roll.settings import RollSettings
from nodeplan.plan.journal import Versioned

RECORD_VERSION = 1
_KEY = "roll.json"
_MOST_BYTES_AT_START = 700_000
"""A ConfigMap holds 1 MiB, and the record grows as nodes are done."""
_ATTEMPTS = 5
_WHERE = f"the ConfigMap {NAMESPACE}/{NAME}"


class RollUnfinished(NodeplanError):
    title = "Another roll"

    def __init__(self) -> None:
        super().__init__(
            "Nothing was changed: another roll is unfinished. See it with `nodeplan roll --status`, "
            "and then use --resume or --abort."
        )


class DamagedRecord(NodeplanError):
    pass


class Step(StrEnum):
    """How far a node has come. Each step is recorded before it is taken."""

    WAITING = "waiting"
    DRAINING = "draining"
    RUNNING = "running"
    RETURNING = "returning"
    OPENING = "opening"
    DONE = "done"
    SKIPPED = "skipped"

    @property
    def is_in_progress(self) -> bool:
        return self not in (Step.WAITING, Step.DONE, Step.SKIPPED)

    @property
    def words(self) -> str:
        return {
            Step.DRAINING: "being drained",
            Step.RUNNING: "being serviced",
            Step.RETURNING: "coming back",
            Step.OPENING: "being uncordoned",
        }.get(self, self.value)


class Pool(Struct, frozen=True, omit_defaults=True):
    """What a node's replacement must be like."""

    selector: str = ""
    taints: tuple[str, ...] = ()
    is_control_plane: bool = False

    def __post_init__(self) -> None:
        Selector.parse(self.selector)

    def __str__(self) -> str:
        taints = f"no taint but {', '.join(self.taints)}" if self.taints else "no taint"
        return " and ".join(filter(None, [self.selector, taints]))


class CommandRun(Struct, frozen=True):
    host: str
    log: str


class NodeRecord(Struct, omit_defaults=True):
    name: str
    uid: str
    step: Step = Step.WAITING
    was_cordoned: bool = False
    was_ready: bool = True
    boot_id: str = ""
    """The node's boot ID from before the command."""
    successor: str = ""
    """The name of the new node that took its place."""
    failure: str = ""
    note: str = ""
    """Why it was skipped, or stays cordoned."""
    node_pods: dict[str, str] = {}
    """The DaemonSet and static pods that were ready before the drain, each with a digest of its status."""
    faults: tuple[str, ...] = ()
    """The conditions that were bad before the drain."""
    volumes: dict[str, str] = {}
    """The evicted pods' PersistentVolumes, each with the name that a node's status has for it."""
    pool: Pool | None = None
    command: CommandRun | None = None
    """Set from before the command starts until it is seen to end."""

    def forget_details(self) -> None:
        """Drops what a finished node no longer needs, so that the record stays small."""
        self.node_pods, self.faults, self.volumes, self.pool = {}, (), {}, None


class Record(Struct, omit_defaults=True):
    version: int
    id: str
    started: datetime
    by: str
    settings: RollSettings
    nodes: list[NodeRecord]
    has_command: bool = False
    inventory: str = ""
    """The name of the inventory that is applied."""
    holder: str = ""
    """The holder of the Lease at the last write."""
    wave: int = 0
    displaced: dict[str, int] = {}
    """The workloads that the wave moves, each with how many of its pods were ready before."""
    pending: dict[str, int] = {}
    """How many pods of each workload were Pending before the roll."""
    known: list[str] = []
    """While new nodes are awaited: a digest of the UID of each that is not new."""
    stopped: str = ""
    stopped_at_pending: bool = False
    selector: str = ""
    """The selector that chose the nodes."""
    pod_counts: dict[str, int] = {}
    """How many pods each displaced workload had before, ready or not."""
    min_ready: dict[str, int] = {}
    """The `minReadySeconds` of those of the wave's workloads that have any."""
    operated: list[str] = []
    """The displaced workloads whose operator is known to replace their pods."""

    def __post_init__(self) -> None:
        Selector.parse(self.selector)
        if self.started.tzinfo is None:
            raise ValueError("its start has no time zone")
        if len({node.name for node in self.nodes if node.name}) < len(self.nodes):
            raise ValueError("a node has no name, or is in it twice")

    @property
    def in_progress(self) -> list[NodeRecord]:
        return [node for node in self.nodes if node.step.is_in_progress]

    def at(self, step: Step) -> list[NodeRecord]:
        return [node for node in self.nodes if node.step is step]


class _ConfigMap(Wire, frozen=True):
    metadata: Metadata
    data: dict[str, str] = {}


class RecordStore:
    """A write is refused once another holder has written, so a roll that lost its Lease takes no step."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._stored: _ConfigMap | None = None
        self._turn = asyncio.Lock()

    async def read(self) -> Record | None:
        """Raises DamagedRecord, or another NodeplanError for one of a later version."""
        try:
            self._stored = decode(await self._backend.get(CONFIG_MAPS, NAME, NAMESPACE), _ConfigMap)
        except NotFound:
            self._stored = None
            return None
        text = self._stored.data.get(_KEY, "")
        try:
            if (version := msgspec.json.decode(text, type=Versioned).version) != RECORD_VERSION:
                raise NodeplanError(
                    f"The roll in {_WHERE} has version {version}, which needs a newer nodeplan."
                )
            return msgspec.json.decode(text, type=Record)
        except (ValueError, RecursionError) as error:
            raise DamagedRecord(
                f"The record of a roll in {_WHERE} cannot be read: {error}. "
                "`nodeplan roll --abort` clears it."
            ) from error

    async def create(self, record: Record) -> None:
        """Raises RollUnfinished if there is one."""
        data = _data(record)
        if len(data[_KEY]) > _MOST_BYTES_AT_START:
            raise NodeplanError(
                f"Nothing was changed: {len(record.nodes):,} nodes are too many for {_WHERE}. "
                "Roll a part at a time."
            )
        metadata = {
            "name": NAME,
            "namespace": NAMESPACE,
            "labels": {"app.kubernetes.io/managed-by": FIELD_MANAGER},
        }
        manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
        try:
            self._stored = decode(await self._backend.create(CONFIG_MAPS, manifest), _ConfigMap)
        except Conflict as error:
            if not (error.maybe_stored and await self.read() == record):
                raise RollUnfinished from error

    async def save(self, record: Record) -> None:
        """Raises LeaseTaken if someone else has taken the roll over, or cleared it."""
        async with self._turn:
            for _ in range(_ATTEMPTS):
                # Nodes that reach a step together share one write.
                if (data := _data(record)) == (stored := self._require_stored()).data:
                    return
                patch = {"metadata": {"resourceVersion": stored.metadata.resource_version}, "data": data}
                try:
                    reply = await self._backend.patch(CONFIG_MAPS, NAME, patch, NAMESPACE)
                    self._stored = decode(reply, _ConfigMap)
                    return
                except (Conflict, NotFound):
                    # Perhaps with a write of our own whose answer was lost.
                    found = await self.read()
                    if found is None or found.holder != record.holder:
                        break
            self._stored = None
            self._require_stored()

    async def delete(self) -> None:
        if self._stored:
            with suppress(NotFound):
                await self._backend.delete_own(CONFIG_MAPS, NAME, NAMESPACE, self._stored.metadata.uid)

    def _require_stored(self) -> _ConfigMap:
        if self._stored is None:
            raise LeaseTaken(f"Someone else has changed or removed {_WHERE}.")
        return self._stored


def _data(record: Record) -> dict[str, str]:
    return {_KEY: msgspec.json.encode(record).decode()}
