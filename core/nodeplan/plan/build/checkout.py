"""The git commit that an inventory's folder is at."""

import asyncio
import subprocess
from pathlib import Path


async def checked_out_commit(folder: Path) -> str:
    """Empty outside a checkout, or without git."""
    return await asyncio.to_thread(_ask_git, folder)


def _ask_git(folder: Path) -> str:
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        answer = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=5)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return answer.stdout.decode().strip() if answer.returncode == 0 else ""
