"""`stopwatch.py REPORT COMMAND…` runs the command and writes its seconds, peak kB and exit code.

A process of its own, because Linux starts a child's peak memory at that of its parent.
"""

import os
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    elapsed = time.perf_counter() - started
    Path(report).write_text(f"{elapsed} {usage.ru_maxrss} {os.waitstatus_to_exitcode(status)}")
