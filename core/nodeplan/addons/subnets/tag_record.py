"""The subnet tags that nodeplan set, which are the only ones that it may remove."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import msgspec

from nodeplan.addons.config_hash import config_hash
from nodeplan.errors import InputError, Location
from nodeplan.files.disk import read_bytes, write_atomically
from nodeplan.inventory.model import Inventory

_VERSION = 1


class RecordedTag(msgspec.Struct, frozen=True):
    server: str
    """Of the API server, since clusters in two accounts may share a name."""
    region: str
    cluster_name: str
    subnet_id: str
    key: str
    value: str

    @property
    def place(self) -> tuple[str, str]:
        return self.server, self.region

    @property
    def identity(self) -> tuple[str, str]:
        return self.subnet_id, self.key


class TagRecord(Protocol):
    """Both methods raise InputError."""

    def load(self) -> list[RecordedTag]: ...

    def save(self, tags: Sequence[RecordedTag]) -> None: ...


class _Versioned(msgspec.Struct):
    version: int


class _Content(_Versioned):
    cluster: str
    label_prefix: str
    tags: list[RecordedTag]


class TagFile:
    """The tag record of one cluster and label prefix, so that no team withdraws another's tags."""

    def __init__(self, state_folder: Path, cluster: str, label_prefix: str) -> None:
        self._owner = cluster, label_prefix
        self.path = state_folder / "subnet-tags" / f"{config_hash(self._owner)[:16]}.json"

    def load(self) -> list[RecordedTag]:
        if not self.path.exists():
            return []
        content, where = read_bytes(self.path), Location(self.path)
        try:
            if (version := msgspec.json.decode(content, type=_Versioned).version) != _VERSION:
                raise InputError.at(where, f"has version {version}, which needs a newer nodeplan.")
            return msgspec.json.decode(content, type=_Content).tags
        except (ValueError, RecursionError) as error:
            raise InputError.at(
                where, f"is not a record of subnet tags ({error}). Move it away; those tags then stay."
            ) from error

    def save(self, tags: Sequence[RecordedTag]) -> None:
        content = msgspec.json.encode(_Content(_VERSION, *self._owner, list(tags)))
        write_atomically(self.path, msgspec.json.format(content) + b"\n", mode=0o600)


def has_subnet_work(inventory: Inventory, state_folder: Path) -> bool:
    """Whether the file has subnets, or tags that we set are left to withdraw. Raises InputError."""
    record = TagFile(state_folder, inventory.cluster, inventory.label_prefix)
    return bool(inventory.addons.subnets or record.load())
