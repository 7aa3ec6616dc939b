"""Which cluster to reach, as the shared options say it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from nodeplan.cluster.backend.errors import ConfigError
from nodeplan.cluster.backend.protocol import Backend


@dataclass(frozen=True, slots=True)
class Access:
    kubeconfig: Path | None = None
    context: str | None = None
    mock: tuple[Path, ...] = ()
    """The files, folders or archives of one dump."""
    read_only: bool = False
    say: Callable[[str], None] = field(default=lambda line: None, compare=False)
    """Gets the lines that say what was read of a dump."""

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

            mock = MockBackend.from_file(*self.mock, read_only=self.read_only)
            for line in dump_notes(mock):
                self.say(line)
            return mock
        from nodeplan.cluster.backend.live.backend import LiveBackend
        from nodeplan.cluster.backend.live.kubeconfig import Kubeconfig

        connection = Kubeconfig.load(self.kubeconfig).connection(pinned or self.context)
        return LiveBackend(connection, read_only=self.read_only, terminal=terminal)


def dump_notes(backend: Backend, most_kinds: int = 100) -> list[str]:
    """The line that says what was read of a dump, and then any warnings. Nothing for a live cluster."""
    from nodeplan.cluster.state import KINDS

    if (coverage := backend.coverage) is None:
        return []
    # Most clusters have no optional kind, and an answer that needs one says so.
    wanted = (resource for resource, kind in KINDS.items() if not kind.is_optional)
    return [coverage.summary(wanted, most_kinds), *(f"warning: {warning}" for warning in coverage.warnings)]
