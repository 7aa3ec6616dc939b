"""Ending a watch that the cluster no longer lets in, so that its supervisor notices."""

import asyncio
import time

from nodeplan.cluster.backend.errors import BackendError, Forbidden, Unauthorized
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.kube.resources import NODES

_SECONDS_REFUSED = 15.0
"""A server that has just started, or a token that is being replaced, is refused for less."""
_SECONDS_BETWEEN_TRIES = 1.0


async def require_access(backend: Backend, trouble: asyncio.Event) -> None:
    """Tries the credentials after each `trouble`, and raises once they stay refused. It never returns."""
    while True:
        await trouble.wait()
        trouble.clear()
        deadline = time.monotonic() + _SECONDS_REFUSED
        while refusal := await _refusal(backend):
            if time.monotonic() >= deadline:
                raise type(refusal)(
                    f"The watch stops, after being refused for {_SECONDS_REFUSED:g} s. {refusal}"
                )
            await asyncio.sleep(_SECONDS_BETWEEN_TRIES)


async def _refusal(backend: Backend) -> Unauthorized | Forbidden | None:
    try:
        await backend.list_page(NODES, limit=1)
    except (Unauthorized, Forbidden) as error:
        return error
    except BackendError:
        # The watch of the nodes reports an outage, and waits for its end.
        return None
    return None
