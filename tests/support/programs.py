"""Finding the real programs that live tests and benchmarks run."""

import os
import shutil
from pathlib import Path

_INSTALLED_BY_MAKE = Path(__file__).parents[2] / ".tools" / "kube" / "bin"


class MissingProgram(Exception):
    pass


def find_program(name):
    folders = [os.environ.get("KUBEBUILDER_ASSETS"), str(_INSTALLED_BY_MAKE), os.environ.get("PATH")]
    found = shutil.which(name, path=os.pathsep.join(filter(None, folders)))
    if found is None:
        raise MissingProgram(
            f"{name} was not found. Install micromamba and run `make test`, or put it on PATH or in "
            "KUBEBUILDER_ASSETS (conda-forge: kubernetes-server, kubernetes-client, etcd, kubernetes-helm)."
        )
    return found
