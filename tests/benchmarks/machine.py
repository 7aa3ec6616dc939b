"""The hardware and the versions that a table of results depends on."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from tests.benchmarks.processes import find_k9s
from tests.support.programs import find_program


def describe(home):
    """The load average shows whether the machine was idle, so ask before the run."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    commands = {
        "kube-apiserver": [find_program("kube-apiserver"), "--version"],
        "etcd": [find_program("etcd"), "--version"],
        "kubectl": [find_program("kubectl"), "version", "--client"],
        "k9s": [find_k9s(), "version", "--short"],
        "tmux": [find_program("tmux"), "-V"],
    }
    versions = {name: version(name) for name in ("nodeplan", "textual")} | {
        "Python": platform.python_version(),
        **{
            name: re.search(r"\d+\.[\w.]+", home.run(*command).output)[0]
            for name, command in commands.items()
        },
    }
    return (
        f"Hardware: {len(os.sched_getaffinity(0))} cores ({model[1] if model else platform.machine()}), "
        f"{memory:.0f} GB, Linux; load average {os.getloadavg()[0]:.1f} at the start.\n"
        f"Versions: {', '.join(f'{name} {number}' for name, number in versions.items())}."
    )
