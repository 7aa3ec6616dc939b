import asyncio
from pathlib import Path

import msgspec
import pytest

from nodeplan.kube.node import Node
from nodeplan.operations.roll.command import Command, Job
from tests.support.objects import node_object
from tests.support.waiting import wait_until


def is_running(pid):
    status = Path(f"/proc/{pid}/stat")
    try:
        return status.read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


async def test_a_command_that_is_stopped_as_it_starts_leaves_no_child(tmp_path):
    log = tmp_path / "a.log"
    job = Job(msgspec.convert(node_object("a"), Node), {}, log, 0)
    running = asyncio.create_task(Command("sleep 60 & echo $!; wait")(job))
    await asyncio.sleep(0)
    # It blocks the event loop, as a busy machine would.
    child = wait_until(lambda: log.read_text().strip())
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert not is_running(child)
