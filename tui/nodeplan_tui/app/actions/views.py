"""Views that open over the panes."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import islice

from textual.binding import Binding, BindingType

from nodeplan.addons.manifests.manifest import Manifest
from nodeplan.cluster.identity import read_cluster_id
from nodeplan.cluster.nodes import read_whole_node
from nodeplan.errors import NodeplanError, Problem
from nodeplan.files.yaml_writer import dump_yaml
from nodeplan.inventory.values import full_label_key
from nodeplan.kube.topology import whole_key
from nodeplan.text import suggestion
from nodeplan_tui.app.actions.applying import undo_entry
from nodeplan_tui.app.actions.common import wait_for
from nodeplan_tui.app.actions.editing import edit_one_profile
from nodeplan_tui.app.actions.external_editor import open_editor_at
from nodeplan_tui.app.panes.node_columns import ListColumn
from nodeplan_tui.app.panes.node_table import NodeTable
from nodeplan_tui.app.panes.styles import yaml_items
from nodeplan_tui.app.screens.asking import Picker, Prompt, choice
from nodeplan_tui.app.screens.dialog import TextViewer
from nodeplan_tui.app.screens.fleet_map import MapScreen
from nodeplan_tui.app.screens.help import Help
from nodeplan_tui.app.screens.history import History
from nodeplan_tui.app.screens.keys import GROUPS
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.app.screens.profiles import Profiles
from nodeplan_tui.app.state.preferences import remember_theme
from nodeplan_tui.app.widgets.line_list import LineList
from nodeplan_tui.app.widgets.outline import Outline

_MOST_ENTRIES = 100


async def fleet_map(main: MainScreen) -> None:
    table = main.nodes.body
    name = await main.app.push_screen_wait(MapScreen(main.session, table.marks, start=main.nodes.cursor_text))
    table.mark_only(table.marks)
    if name and (row := table.rows.index_of(name)) is not None:
        table.move_to(row)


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
    backend = main.session.require_backend()
    # Two clusters may have one context name. Without a connection, the name has to do.
    cluster_id = await read_cluster_id(backend) if main.session.fleet.is_current else ""
    here = (past for past in launch.journal.read(problems.append) if past.ran_on(backend.target, cluster_id))
    entries = await asyncio.to_thread(list, islice(here, _MOST_ENTRIES))
    if entry := await main.app.push_screen_wait(
        History(entries, problems, can_undo=not launch.access.read_only)
    ):
        await undo_entry(main, entry)


async def show_yaml(main: MainScreen) -> None:
    subject, node = main.pane.subject, main.nodes.body.current
    if isinstance(subject, Manifest):
        text = subject.yaml()
        await main.app.push_screen_wait(TextViewer(str(subject), text, yaml_items(text)))
    elif node and node.live:
        await show_node_yaml(main)
    else:
        raise NodeplanError("Select a node that is in the cluster, or a manifest.")


async def show_node_yaml(main: MainScreen) -> None:
    name = main.chosen.current
    read = partial(read_whole_node, main.session.require_backend(), name)
    if whole := await wait_for(main, name, "Reading the node…", read):
        # As kubectl does. The Profile pane says who set what.
        whole["metadata"].pop("managedFields", None)
        text = dump_yaml(whole)
        await main.app.push_screen_wait(TextViewer(f"Node {name}", text, yaml_items(text)))


async def sort(main: MainScreen) -> None:
    table = main.nodes.body
    choices = [choice(column.title, column) for column in table.fitted.sortable]
    picker = Picker[ListColumn]("Sort by (again: reverse)", choices, start=table.rows.sorted_by)
    if column := await main.app.push_screen_wait(picker):
        table.sort_by(column)


async def theme(main: MainScreen) -> None:
    app = main.app
    picker = Picker[str](
        "Theme", [choice(name, name) for name in sorted(app.available_themes)], start=app.theme
    )
    if name := await app.push_screen_wait(picker):
        app.theme = name
        try:
            remember_theme(name)
        except NodeplanError as error:
            main.tell(f"The theme is not remembered: {error}", "warning")


async def label_column(main: MainScreen) -> None:
    session, table = main.session, main.nodes.body
    live_keys = {key for node in session.fleet.nodes.values() for key in node.labels}
    known = [*table.label_keys, *sorted(live_keys.difference(table.label_keys))]
    prefix = session.inventory.label_prefix if session.inventory else ""

    def parse(text: str) -> str:
        for key in (text, full_label_key(text, prefix)):
            if key in known:
                return key
        try:
            if (key := whole_key(text, session.fleet.nodes.values())) in known:
                return key
        except NodeplanError as error:
            raise ValueError(str(error)) from error
        raise ValueError(f"no node has the label {text!r}.{suggestion(text, known)}")

    example = "A label's key. One that is already a column is taken away."
    if key := await main.app.push_screen_wait(Prompt("Label as a column", example, parse, known)):
        table.toggle_label_column(key)


async def show_help(main: MainScreen) -> None:
    screen = main.app.screen
    groups: dict[str, Iterable[BindingType]]
    if screen is main:
        groups = {**GROUPS, "In the node list": NodeTable.BINDINGS, "In every list": LineList.BINDINGS}
        groups["In the other panes"] = Outline.BINDINGS
    elif isinstance(screen, Help):
        return
    else:
        active = screen.active_bindings.values()
        groups = {
            "On this screen": [
                each.binding
                for each in active
                if each.node is screen and (each.binding.show or each.binding.id)
            ],
            "In its list": [
                each.binding for each in active if isinstance(each.node, LineList) and each.binding.id
            ],
        }
    await main.app.push_screen_wait(
        Help({title: _keys(main, bindings) for title, bindings in groups.items()})
    )


def _keys(main: MainScreen, bindings: Iterable[BindingType]) -> list[tuple[str, str]]:
    """Each action's keys, with what it does."""
    keys = defaultdict(list)
    for binding in bindings:
        if isinstance(binding, Binding) and main.offers(binding.id):
            # ctrl+@ is only how some terminals spell ctrl+space.
            for key in (key for key in binding.key.split(",") if key != "ctrl+@"):
                keys[binding.tooltip or binding.description].append(
                    main.app.get_key_display(binding.with_key(key))
                )
    return [(" ".join(shown), about) for about, shown in keys.items()]
