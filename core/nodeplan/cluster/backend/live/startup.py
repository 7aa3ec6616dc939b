"""Importing the Kubernetes client quickly, and early."""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec

_PACKAGES = ("kubernetes", "kubernetes.aio", "kubernetes.aio.utils")


def skip_unused_client_modules() -> None:
    """Skips the client's packages that import requests, oauthlib and pydantic; we use only its REST layer.

    They are left empty, so a program that uses the client itself must not call this.
    """
    for name in _PACKAGES:
        if name not in sys.modules and (spec := find_spec(name)):
            sys.modules[name] = module_from_spec(spec)


def load_client() -> None:
    """Other slow work that waits for this runs while the server answers, and delays no request."""
    import_module("nodeplan.cluster.backend.live._wire")
