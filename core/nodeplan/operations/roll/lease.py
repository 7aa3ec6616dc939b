"""The Lease that keeps two rolls apart."""

import asyncio
import os
import secrets
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from nodeplan.cluster.backend.errors import BackendError, Conflict, NotFound, Refused
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import decode
from nodeplan.cluster.kind import Metadata
from nodeplan.errors import NodeplanError
from nodeplan.kube.node import Wire
from nodeplan.kube.resources import LEASES

NAMESPACE, NAME = "kube-system", "nodeplan-roll"
SECONDS = 30
_RENEW_SECONDS = 2
_PATIENCE = 5
"""For a renewal to be answered."""
_GIVE_UP_SECONDS = 15
"""Leaves time for one more try, and for stopping a drain, before anyone else may begin."""


class LeaseHeld(NodeplanError):
    title = "Another roll"


class LeaseLost(NodeplanError):
    title = "The roll lost its Lease"


class LeaseTaken(LeaseLost):
    """Someone else has been seen to act on the roll."""


class _Spec(Wire, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = SECONDS
    renew_time: datetime | None = None


class Held(Wire, frozen=True):
    metadata: Metadata
    spec: _Spec = _Spec()

    @property
    def seconds_left(self) -> float:
        """Compares two machines' clocks, so it is only shown, and never lets anyone take over."""
        spec = self.spec
        if not (spec.holder_identity and spec.renew_time):
            return 0
        return max(spec.renew_time.timestamp() + spec.lease_duration_seconds - time.time(), 0)


async def read_lease(backend: Backend) -> Held | None:
    try:
        return decode(await backend.get(LEASES, NAME, NAMESPACE), Held)
    except NotFound:
        return None


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"


class Lease:
    def __init__(self, backend: Backend) -> None:
        self.holder = f"{socket.gethostname()} (pid {os.getpid()}, {secrets.token_hex(4)})"
        self._backend = backend
        self._renewed = 0.0
        self.lapse = ""
        """Why it could not be renewed in time, where that has yet to stop the roll."""

    async def acquire(self, on_wait: Callable[[str], None]) -> None:
        """Waits out a holder that has died. Raises LeaseHeld as soon as one is seen to be alive."""
        held = await read_lease(self._backend)
        if held and held.spec.holder_identity:
            held = await self._outwait(held, on_wait)
        self._renewed, now = time.monotonic(), _now()
        spec = {
            "holderIdentity": self.holder,
            "leaseDurationSeconds": SECONDS,
            "acquireTime": now,
            "renewTime": now,
        }
        try:
            if held:
                patch = {"metadata": {"resourceVersion": held.metadata.resource_version}, "spec": spec}
                await self._backend.patch(LEASES, NAME, patch, NAMESPACE)
            else:
                metadata = {"name": NAME, "namespace": NAMESPACE}
                manifest = {
                    "apiVersion": LEASES.api_version,
                    "kind": "Lease",
                    "metadata": metadata,
                    "spec": spec,
                }
                await self._backend.create(LEASES, manifest)
        except Conflict as error:
            if not await self._ours():
                raise LeaseHeld("Nothing was changed: another roll has just begun.") from error

    async def _outwait(self, first: Held, on_wait: Callable[[str], None]) -> Held | None:
        holder = first.spec.holder_identity
        # All of it from now, since the holder's clock may be anywhere.
        seconds = first.spec.lease_duration_seconds
        on_wait(f"Waiting up to {seconds:.0f} s for the Lease of {holder} to run out")
        deadline = time.monotonic() + seconds
        while True:
            await asyncio.sleep(0.25)
            held = await read_lease(self._backend)
            if held is None or not held.spec.holder_identity:
                return held
            if (held.spec.holder_identity, held.spec.renew_time) != (holder, first.spec.renew_time):
                raise LeaseHeld(f"Nothing was changed: a roll is running on {held.spec.holder_identity}.")
            if time.monotonic() >= deadline:
                return held

    async def renew(self) -> None:
        """Raises LeaseTaken if it is no longer ours."""
        asked = time.monotonic()
        patch = [
            {"op": "test", "path": "/spec/holderIdentity", "value": self.holder},
            {"op": "replace", "path": "/spec/renewTime", "value": _now()},
        ]
        try:
            await self._backend.patch(LEASES, NAME, patch, NAMESPACE)
        except (Refused, NotFound) as error:
            if await self._ours():
                raise
            raise LeaseTaken(f"Someone else has taken or removed the Lease {NAMESPACE}/{NAME}.") from error
        self._renewed = max(self._renewed, asked)

    async def keep(self, on_lapse: Callable[[str], None]) -> None:
        """Ends only by raising. `on_lapse` gets the cause while the renewals are overdue, and may raise."""
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            try:
                async with asyncio.timeout(_PATIENCE):
                    await self.renew()
            except (BackendError, TimeoutError) as error:
                if time.monotonic() - self._renewed > _GIVE_UP_SECONDS:
                    cause = str(error) or "the server does not answer."
                    on_lapse(f"The Lease {NAMESPACE}/{NAME} could not be renewed: {cause}")

    async def release(self) -> None:
        if held := await self._ours():
            with suppress(NotFound):
                await self._backend.delete_own(LEASES, NAME, NAMESPACE, held.metadata.uid)

    async def _ours(self) -> Held | None:
        held = await read_lease(self._backend)
        return held if held and held.spec.holder_identity == self.holder else None
