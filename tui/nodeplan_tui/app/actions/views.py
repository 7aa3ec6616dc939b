"""Views that open over the panes."""

import asyncio
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

from textual.binding import Binding, BindingType

from nodeplan.cluster.nodes import read_whole_node
from nodeplan.errors import NodeplanError, Problem
from nodeplan.files.yaml_writer import dump_yaml
from nodeplan.inventory.values import full_label_key
from nodeplan.manifests.manifest import Manifest
from nodeplan.text import suggestion
from nodeplan_tui.app.actions.applying import undo_entry
from nodeplan_tui.app.actions.common import wait_for
from nodeplan_tui.app.actions.editing import edit_one_profile, open_editor_at
from nodeplan_tui.app.panes.node_table import NodeTable
from nodeplan_tui.app.panes.styles import yaml_items
from nodeplan_tui.app.screens.asking import Prompt
from nodeplan_tui.app.screens.dialog import TextViewer, Viewer
from nodeplan_tui.app.screens.history import History
from nodeplan_tui.app.screens.keys import GROUPS
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.app.screens.overview import Overview
from nodeplan_tui.app.screens.profiles import Profiles
from nodeplan_tui.app.widgets.line_list import LineList
from nodeplan_tui.app.widgets.lines import Tone
from nodeplan_tui.app.widgets.outline import Item, Outline, branch

_MOST_ENTRIES = 100


async def overview(main: MainScreen) -> None:
    await main.app.push_screen_wait(Overview("Overview", main.session))


async def profiles(main: MainScreen) -> None:
    browser = Profiles(
        main.session,
        lambda profile: main.reporting_errors(edit_one_profile(main, profile)),
        lambda location: main.reporting_errors(open_editor_at(main, location)),
    )
    await main.app.push_screen_wait(browser)


async def history(main: MainScreen) -> None:
    launch = main.session.launch
    problems: list[Problem] = []
    target = main.session.require_backend().target
    here = (
        it
        for it in launch.journal.read(problems.append)
        if (it.live, it.context) == (target.live, target.context)
    )
    entries = await asyncio.to_thread(list, islice(here, _MOST_ENTRIES))
    if entry := await main.app.push_screen_wait(
        History(entries, problems, can_undo=not launch.access.read_only)
    ):
        await undo_entry(main, entry)


async def show_yaml(main: MainScreen) -> None:
    subject, node = main.pane.subject, main.nodes.body.current
    if isinstance(subject, Manifest):
        title, text = str(subject), subject.yaml()
    elif node and node.live:
        read = partial(read_whole_node, main.session.require_backend(), node.name)
        if (whole := await wait_for(main, node.name, "Reading the node…", read)) is None:
            return
        # As kubectl does. The Profile pane says who set what.
        whole["metadata"].pop("managedFields", None)
        title, text = f"Node {node.name}", dump_yaml(whole)
    else:
        raise NodeplanError("Select a node that is in the cluster, or a manifest.")
    await main.app.push_screen_wait(TextViewer(title, text, yaml_items(text)))


async def label_column(main: MainScreen) -> None:
    session, table = main.session, main.nodes.body
    live_keys = {key for node in session.fleet.nodes.values() for key in node.labels}
    known = [*table.label_keys, *sorted(live_keys.difference(table.label_keys))]
    prefix = session.inventory.label_prefix if session.inventory else ""

    def parse(text: str) -> str:
        for key in (text, full_label_key(text, prefix)):
            if key in known:
                return key
        raise ValueError(f"no node has the label {text!r}.{suggestion(text, known)}")

    example = "A label's key. One that is already a column is taken away."
    if key := await main.app.push_screen_wait(Prompt("Label as a column", example, parse, known)):
        table.toggle_label_column(key)


async def show_help(main: MainScreen) -> None:
    groups: dict[str, Iterable[BindingType]] = {
        **GROUPS,
        "In every list": LineList.BINDINGS,
        "In the node list": NodeTable.BINDINGS,
        "In the other panes": Outline.BINDINGS,
    }
    items = [item for title, bindings in groups.items() for item in branch(title, _key_items(main, bindings))]
    await main.app.push_screen_wait(Viewer[None]("Keys", items, "j k: scroll · esc: close"))


def _key_items(main: MainScreen, bindings: Iterable[BindingType]) -> Iterator[Item]:
    for binding in bindings:
        if isinstance(binding, Binding) and main.offers(binding.id):
            keys = " ".join(main.app.get_key_display(binding.with_key(key)) for key in binding.key.split(","))
            yield Item([(f"{keys:14}", Tone.KEY), (binding.tooltip or binding.description, Tone.PLAIN)])
