"""Which cluster to reach, as the shared options say it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from nodeplan.cluster.backend.errors import ConfigError
from nodeplan.cluster.backend.protocol import Backend


@dataclass(frozen=True, slots=True)
class Access:
    kubeconfig: Path | None = None
    context: str | None = None
    mock: Path | None = None
    read_only: bool = False

    def open(
        self, pinned: str = "", terminal: Callable[[], AbstractContextManager[object]] | None = None
    ) -> Backend:
        """Reads files, but contacts nothing yet. `pinned` is the inventory's `context`."""
        if pinned and self.context not in (None, pinned):
            raise ConfigError(
                f"The inventory is for the context {pinned!r}, so --context {self.context} is refused. "
                "Leave the option out, or change 'context' in the file."
            )
        if self.mock:
            from nodeplan.cluster.backend.mock.backend import MockBackend

            return MockBackend.from_file(self.mock, read_only=self.read_only)
        from nodeplan.cluster.backend.live.backend import LiveBackend
        from nodeplan.cluster.backend.live.kubeconfig import Kubeconfig

        connection = Kubeconfig.load(self.kubeconfig).connection(pinned or self.context)
        return LiveBackend(connection, read_only=self.read_only, terminal=terminal)
