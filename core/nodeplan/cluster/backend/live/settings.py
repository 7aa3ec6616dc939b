"""How long the live backend waits, and how often it tries."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """The limits of a connection. All times are seconds."""

    connect_timeout: float = 10
    request_timeout: float = 40
    """For one attempt, with its whole reply. An admission webhook may take 30."""
    watch_silence: float = 45
    """A watch that says nothing for this long is broken: the server is asked to end it sooner."""
    retry_delays: tuple[float, ...] = (0.2, 0.5, 1, 2)
    """The pause before each retry of a 5xx, a timeout or a broken connection."""
    throttled_retries: int = 10
    """Retries of a 429, or of a 5xx with Retry-After."""
    longest_pause: float = 30
    """The most that a Retry-After can ask for."""
    retry_window: float = 60
    """A request that has been failing for this long is not tried again."""
    plugin_timeout: float = 60
    prompt_timeout: float = 300
    """For a credential plugin that may be waiting for a person."""
    refresh_cooldown: float = 5
    """After a refresh that did not help, requests fail at once for this long."""
