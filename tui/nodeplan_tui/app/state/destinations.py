"""The other clusters and contexts that the app can switch to."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from nodeplan.errors import NodeplanError
from nodeplan.inventory.locate import project_clusters
from nodeplan.kube.scope import Scope
from nodeplan.plan.build.inputs import pinned_context
from nodeplan_tui.app.state.launch import Launch
from nodeplan_tui.app.state.session import Session


class Destination(NamedTuple):
    kind: str
    """`cluster` or `context`."""
    name: str
    launch: Launch
    is_open: bool
    obstacle: str
    """Why it cannot be opened, as far as the files tell."""


def destinations(session: Session) -> list[Destination]:
    """Reads files, and contacts no server."""
    launch = replace(session.launch, path=session.file, cluster=None, scope=Scope(), tour=())
    opened = session.backend.target.context if session.backend else launch.access.context
    faults = _context_faults(launch)
    clusters = list(_clusters(launch, opened, faults))
    pins = [(_pinned(each.launch.path), each.launch) for each in clusters]
    pinned, found = _pinned(session.file), []
    for context, fault in faults.items():
        there = replace(launch, access=replace(launch.access, context=context))
        if pinned not in ("", context):
            own = [its_launch for pin, its_launch in pins if pin == context]
            if len(own) == 1:
                there = own[0]
            else:
                fault = fault or f"This inventory is for the context {pinned!r} alone."
        found.append(Destination("context", context, there, context == opened, fault))
    return [*clusters, *found]


def _clusters(launch: Launch, opened: str | None, faults: dict[str, str]) -> Iterator[Destination]:
    """One with no context of its own is held against the context that is open."""
    for name, file in project_clusters(launch.path).items():
        access, obstacle = launch.access, ""
        if access.mock:
            beside = tuple(file.parent / path.name for path in access.mock)
            access = replace(
                access, mock=beside if all(map(Path.is_file, beside)) else access.mock, context=None
            )
        else:
            pinned = _pinned(file)
            access = replace(access, context=pinned or opened)
            obstacle = pinned and faults.get(pinned, f"The kubeconfig has no context {pinned!r}.")
        there = replace(launch, path=file, access=access)
        yield Destination("cluster", name, there, file == launch.path, obstacle)


def _pinned(file: Path) -> str:
    try:
        return pinned_context(file) if file.is_file() else ""
    except NodeplanError:
        # A broken file is opened all the same: the app then shows its fault, and connects to nothing.
        return ""


def _context_faults(launch: Launch) -> dict[str, str]:
    if launch.access.mock:
        return {}
    from nodeplan.cluster.backend.live.kubeconfig import Kubeconfig

    try:
        kubeconfig = Kubeconfig.load(launch.access.kubeconfig)
    except NodeplanError:
        # The header says so when it is the reason that there is no connection.
        return {}
    faults = dict.fromkeys(kubeconfig.contexts, "")
    for context in faults:
        try:
            kubeconfig.connection(context)
        except NodeplanError as error:
            faults[context] = str(error)
    return faults
