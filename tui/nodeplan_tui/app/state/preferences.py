"""The theme and the node list's columns, remembered between runs."""

from pathlib import Path
from typing import Literal

import msgspec
import platformdirs

from nodeplan.errors import NodeplanError
from nodeplan.files.disk import read_bytes, write_atomically


class Columns(msgspec.Struct, frozen=True):
    version: Literal[1] = 1
    labels: tuple[str, ...] = ()
    wide: bool = False


def remembered_theme() -> str:
    return read_bytes(_file("theme")).decode(errors="replace").strip() if _file("theme").is_file() else ""


def remember_theme(name: str) -> None:
    write_atomically(_file("theme"), f"{name}\n".encode(), mode=0o644)


def remembered_columns() -> Columns:
    """Raises NodeplanError."""
    file = _file("columns.json")
    try:
        return (
            msgspec.json.decode(read_bytes(file).decode("utf-8-sig"), type=Columns)
            if file.is_file()
            else Columns()
        )
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise NodeplanError(f"{file}: {error}. Delete it, and choose the columns again.") from error


def remember_columns(columns: Columns) -> None:
    """Raises NodeplanError, also for a file that cannot be read: a later release may have written it."""
    remembered_columns()
    write_atomically(_file("columns.json"), msgspec.json.encode(columns) + b"\n", mode=0o644)


def _file(name: str) -> Path:
    return platformdirs.user_config_path("nodeplan") / name
