"""What comes back from a server: its JSON, and the warnings that it sends beside it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Generic, TypeVar

import msgspec

from nodeplan.cluster.backend.errors import BackendError

_Shape = TypeVar("_Shape")
_collected: ContextVar[list[str] | None] = ContextVar("server_warnings", default=None)


class ListMetadata(msgspec.Struct, rename="camel", omit_defaults=True):
    resource_version: str = ""
    page_token: str = msgspec.field(default="", name="continue")


class Page(msgspec.Struct, Generic[_Shape]):
    metadata: ListMetadata
    items: list[_Shape]


RawPage = Page[msgspec.Raw]


class Names(msgspec.Struct, rename="camel"):
    name: str = ""
    namespace: str = "default"
    uid: str = ""
    resource_version: str = ""
    deletion_timestamp: str | None = None


class Named(msgspec.Struct):
    """Any object, of which only what identifies it is read."""

    metadata: Names = msgspec.field(default_factory=Names)


class WatchEvent(msgspec.Struct, Generic[_Shape]):
    type: str
    object: _Shape


def decode(reply: bytes, shape: type[_Shape]) -> _Shape:
    try:
        return msgspec.json.decode(reply, type=shape)
    except msgspec.DecodeError as error:
        raise BackendError(f"The cluster's reply is not what Kubernetes sends: {error}.") from error


@contextmanager
def server_warnings() -> Iterator[list[str]]:
    """Collects the `Warning` headers of the requests that this task makes inside the block, each once."""
    warnings: list[str] = []
    token = _collected.set(warnings)
    try:
        yield warnings
    finally:
        _collected.reset(token)


def note_warning(text: str) -> None:
    warnings = _collected.get()
    if warnings is not None and text not in warnings:
        warnings.append(text)
