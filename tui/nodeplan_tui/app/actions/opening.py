"""Getting another inventory or another cluster."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from nodeplan.errors import NodeplanError
from nodeplan.importing import writer
from nodeplan.inventory.locate import project_clusters
from nodeplan.nodes.scope import Scope
from nodeplan.plan.inputs import pinned_context
from nodeplan_tui.app.screens.asking import Picker, Prompt
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.app.state.launch import Launch
from nodeplan_tui.app.state.session import Session
from nodeplan_tui.app.widgets.lines import Tone
from nodeplan_tui.app.widgets.outline import Item


async def import_cluster(main: MainScreen) -> None:
    session = main.session
    target = session.require_backend().target
    session.fleet.require_current()

    def parse(text: str) -> str:
        if not text.strip():
            raise ValueError("the cluster needs a name.")
        return text.strip()

    suggested = target.context.rpartition("/")[2]
    prompt = Prompt(
        f"Import into {session.file / 'cluster.yaml'}", "A name for the cluster.", parse, text=suggested
    )
    if name := await main.app.push_screen_wait(prompt):
        summary = await writer.import_cluster(session.require_backend(), session.file, cluster=name)
        session.refresh()
        main.tell(str(summary))


async def switch(main: MainScreen) -> None:
    session = main.session
    items = await asyncio.to_thread(lambda: list(_destinations(session)))
    if not items:
        raise NodeplanError("There is no other cluster in this project, and no context to switch to.")
    chosen = await main.app.push_screen_wait(Picker[Path | str]("Switch to", items))
    launch = replace(session.launch, path=session.file, cluster=None, scope=Scope())
    if isinstance(chosen, str):
        main.post_message(MainScreen.Switch(_with_context(launch, session, chosen)))
    elif chosen:
        main.post_message(MainScreen.Switch(await asyncio.to_thread(_with_cluster, launch, session, chosen)))


def _destinations(session: Session) -> Iterator[Item]:
    def item(kind: str, name: str, subject: object, is_open: bool) -> Item:
        line = [(f"{kind}  ", Tone.MUTED), (name, Tone.STRONG)]
        return Item(line, aside=[("open", Tone.GOOD)] if is_open else (), subject=subject)

    for name, file in project_clusters(session.file).items():
        yield item("cluster", name, file, file == session.file)
    try:
        contexts = session.launch.access.contexts()
    except NodeplanError as error:
        yield Item([(f"No contexts: {error}", Tone.CAUTION)])
        return
    for context in contexts:
        yield item(
            "context", context, context, bool(session.backend and session.backend.target.context == context)
        )


def _with_context(launch: Launch, session: Session, context: str) -> Launch:
    pinned = session.inventory.context if session.inventory else ""
    if pinned not in ("", context):
        raise NodeplanError(
            f"This inventory is for the context {pinned!r} alone. Switch to another cluster instead."
        )
    return replace(launch, access=replace(launch.access, context=context))


def _with_cluster(launch: Launch, session: Session, file: Path) -> Launch:
    """Without a context of its own, it is held against the cluster that is open."""
    access = launch.access
    if access.mock:
        beside = file.with_name(access.mock.name)
        access = replace(access, mock=beside if beside.is_file() else access.mock, context=None)
    else:
        opened = session.backend.target.context if session.backend else access.context
        access = replace(access, context=pinned_context(file) or opened)
    return replace(launch, path=file, access=access)
