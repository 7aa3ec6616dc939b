"""The theme, remembered between runs."""

from pathlib import Path

import platformdirs

from nodeplan.files.disk import read_bytes, write_atomically


def remembered_theme() -> str:
    return read_bytes(_file()).decode(errors="replace").strip() if _file().is_file() else ""


def remember_theme(name: str) -> None:
    write_atomically(_file(), f"{name}\n".encode(), mode=0o644)


def _file() -> Path:
    return platformdirs.user_config_path("nodeplan") / "theme"
