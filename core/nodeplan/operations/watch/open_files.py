"""Which files a program still has open for writing."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def being_written(files: Iterable[str]) -> dict[str, str]:
    """Each such file with its writer's process id. Only Linux tells, and not of other users' processes."""
    wanted = {os.path.realpath(file) for file in files}
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        # Processes end and close files meanwhile, and those of other users are hidden.
        with suppress(OSError):
            for link in (process / "fd").iterdir():
                with suppress(OSError):
                    if (file := str(link.readlink())) in wanted and link.lstat().st_mode & stat.S_IWUSR:
                        found[file] = process.name
    return found
