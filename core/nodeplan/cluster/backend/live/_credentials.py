"""The credential of the moment, and one refresh for all the requests that need it."""

import asyncio
import base64
import math
import time
from dataclasses import dataclass, field
from pathlib import Path

from nodeplan.cluster.backend.errors import Unauthorized
from nodeplan.cluster.backend.live._plugin import PluginRunner, Terminal
from nodeplan.cluster.backend.live.connection import Connection
from nodeplan.cluster.backend.live.settings import Settings
from nodeplan.errors import InputError
from nodeplan.files.disk import read_bytes

_TOKEN_FILE_SECONDS = 60


@dataclass(slots=True, eq=False, repr=False)
class Credential:
    authorization: str
    certificate: bytes
    key: bytes
    expires: float = math.inf
    """By the wall clock, which goes on while a laptop sleeps."""
    obtained: float = field(default_factory=time.monotonic)
    accepted: bool = False
    """The server has answered it with something other than 401."""
    replaces_refused: bool = False


class Credentials:
    def __init__(self, connection: Connection, settings: Settings, terminal: Terminal | None) -> None:
        user = self._user = connection.user
        self._cooldown = settings.refresh_cooldown
        # As in kubectl, a plugin is run only if the user has nothing else.
        fixed = user.token or user.token_file or user.username or user.certificate
        self._plugin = (
            PluginRunner(user.plugin, connection.cluster, settings, terminal)
            if user.plugin and not fixed
            else None
        )
        self._credential: Credential | None = None
        self._refused = False
        self._refresh: asyncio.Task[Credential | Unauthorized] | None = None
        self._next_refresh = 0.0

    async def current(self) -> Credential:
        """Raises Unauthorized."""
        if self._credential and not self._refused and time.time() < self._credential.expires:
            return self._credential
        if self._refresh is None or (self._refresh.done() and time.monotonic() >= self._next_refresh):
            self._refresh = asyncio.create_task(self._renew())
        # One caller's cancellation must not end the refresh that the others wait for.
        outcome = await asyncio.shield(self._refresh)
        if isinstance(outcome, Unauthorized):
            raise Unauthorized(str(outcome))
        return outcome

    def refused(self, credential: Credential) -> bool:
        """Note a 401, and say whether another credential may be had."""
        if not (self._plugin or self._user.token_file):
            return False
        if credential is self._credential:
            never_worked = credential.replaces_refused and not credential.accepted
            if never_worked and time.monotonic() < credential.obtained + self._cooldown:
                return False
            self._refused = True
        return True

    async def close(self) -> None:
        if self._refresh and self._refresh.cancel():
            await asyncio.wait([self._refresh])
        self._refresh = None

    async def _renew(self) -> Credential | Unauthorized:
        try:
            credential = await self._obtain()
        except Unauthorized as failure:
            self._next_refresh = time.monotonic() + self._cooldown
            return failure
        credential.replaces_refused = self._refused
        self._credential, self._refused = credential, False
        return credential

    async def _obtain(self) -> Credential:
        user = self._user
        if self._plugin:
            # A credential that never worked may come from a question that nobody could answer.
            unusable = self._refused and self._credential is not None and not self._credential.accepted
            issued = await self._plugin.run(expect_prompt=unusable)
            return Credential(
                _bearer(issued.token or ""),
                (issued.client_certificate_data or "").encode(),
                (issued.client_key_data or "").encode(),
                issued.expires,
            )
        if user.token_file:
            try:
                token = await asyncio.to_thread(_read_token, user.token_file)
            except Unauthorized:
                # As in kubectl, `token` stands in while the file cannot be read.
                if not (token := user.token):
                    raise
            return Credential(_bearer(token), user.certificate, user.key, time.time() + _TOKEN_FILE_SECONDS)
        if user.username or user.password:
            pair = base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
            return Credential(f"Basic {pair}", user.certificate, user.key)
        return Credential(_bearer(user.token), user.certificate, user.key)


def _read_token(path: Path) -> str:
    try:
        token = read_bytes(path).decode("utf-8-sig", errors="replace").strip()
    except InputError as error:
        raise Unauthorized(f"The token file {error}") from error
    if not token:
        raise Unauthorized(f"The token file {path} is empty.")
    return token


def _bearer(token: str) -> str:
    if not (token.isascii() and token.isprintable()):
        raise Unauthorized("The token holds a line break or a character outside ASCII. Copy it again.")
    return token and f"Bearer {token}"
