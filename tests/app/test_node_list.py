import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodeplan.inventory.diff.node_diff import NodeDiff, SyncState
from nodeplan.kube.resources import NODES
from nodeplan.kube.scope import Scope
from nodeplan.kube.selectors import Selector
from nodeplan_tui.app.panes.node_columns import NAME, SYNC, TAINTS
from nodeplan_tui.app.panes.node_filter import Only, Workloads, parse_filter
from nodeplan_tui.app.panes.node_rows import NodeRows
from nodeplan_tui.app.state.preferences import Columns, remember_columns, remembered_columns
from nodeplan_tui.app.state.readings import Readings
from tests.support.driving import SMALL
from tests.support.objects import live_node, node_object


async def test_every_sync_state_and_status_is_a_word(inventory, lab):
    inventory.write_text(inventory.read_text() + "  - {name: gone}\n  - {name: typo, profile: wbe}\n")
    record = {"example.com/nodeplan-owned": '{"version":1,"labels":["x"]}'}
    cordoned = node_object("b", taints=["k:NoSchedule"])
    cordoned["spec"]["unschedulable"] = True
    nodes = [node_object("a", {"example.com/tier": "web"}), cordoned, node_object("c", ready=False)]
    others = [node_object("typo"), node_object("other"), node_object("old", {"x": "1"}, annotations=record)]
    async with lab(nodes + others) as ui:
        assert "NAME↑ STATUS CPU MEM PODS ROLE PROFILE TAINTS VERSION AGE SYNC" in ui.text("NodeTable")
        assert ui.row("a").startswith("a Ready 0% ········ 0% ········ 0 worker web 0 v1.34.3")
        assert ui.row("b").startswith("b Ready,SchedulingDisabled")
        assert ui.row("c").startswith("c NotReady")
        assert "wbe?" in ui.row("typo")
        states = {"a": "in sync", "b": "▲ 1 change", "gone": "missing", "typo": "invalid", "old": "orphaned"}
        for name, words in (states | {"other": "unmanaged"}).items():
            assert ui.row(name).endswith(words)
        await ui.see("1 in sync ▲ 2 drifted × 1 missing ○ 1 unmanaged ◆ 1 orphaned ! 1 invalid")
        await ui.see("unknown profile 'wbe', named by typo", "gone: declared, but not in", within="DiffPane")


async def test_the_cursor_moves_by_vi_keys_and_the_profile_pane_follows(fleet):
    async with fleet() as ui:
        for keys, name in [("jj", "app-a03"), ("k", "app-a02"), ("G", "v100-c01"), ("g", "app-a01")]:
            await ui.type(keys)
            await ui.see(name, within="ProfilePane")
            assert ui.cursor() == name
        below = ui.main.nodes.body.rows.names[len(ui.rows())]
        await ui.press("ctrl+f")
        await ui.until(lambda: ui.cursor() == below)
        await ui.press("ctrl+b")
        await ui.until(lambda: ui.cursor() == "app-a01")


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("DB-A|DB-B|db-c", ["db-a01", "db-b01", "db-c01"]),
        ("storage !b01", ["db-a01", "db-c01"]),
        ("app-a01|db-a01|", ["app-a01", "db-a01"]),
        ("db- !a01|c01", ["db-b01"]),
        ("acme.example/cuda=12.4", ["gpu-a01", "gpu-a02", "gpu-a03", "gpu-a04"]),
        ("kubernetes.io/hostname in (cp-a01,db-b01)", ["cp-a01", "db-b01"]),
        ("-l acme.example/ssd", ["db-a01", "db-b01", "db-c01"]),
        ("cordoned", ["app-b03"]),
    ],
)
async def test_the_filter_works_as_it_is_typed(fleet, typed, names):
    async with fleet() as ui:
        await ui.press("/", *typed)
        await ui.until(lambda: ui.rows() == names)
        await ui.see(f"{len(names)} of 60")
        await ui.press("escape")
        await ui.until(lambda: len(ui.rows()) > 10)


@pytest.mark.parametrize(
    ("typed", "hint"),
    [("-l tier=web", "whole keys"), ("tier=we", "that whole value"), ("a.*", "as plain text")],
)
async def test_a_filter_that_keeps_nothing_gives_the_likely_reason(lab, typed, hint):
    async with lab([node_object("a", {"example.com/tier": "web"})]) as ui:
        await ui.filter(typed)
        await ui.see("No node matches the filter", hint)


async def test_a_broken_selector_says_why_and_chooses_no_node(lab):
    async with lab() as ui:
        await ui.filter("a=b=c")
        await ui.see("is not a selector")
        await ui.press("a")
        await ui.see("No node matches the filter, so there is nothing to change")
        assert ui.mock.writes == []


async def test_one_key_shows_only_drift(fleet):
    async with fleet() as ui:
        await ui.press("D")
        await ui.see("14 of 60 · drift only")
        assert ui.rows()[:2] == ["app-a02", "db-a01"]
        assert "in sync" not in ui.text("NodeTable")


async def test_sorting(fleet):
    async with fleet() as ui:
        for key, heading, first in [("N", "NAME↓", "v100-c01"), ("V", "NAME↑", "app-a01")]:
            await ui.press(key, "g")
            await ui.see(heading)
            assert ui.rows()[0] == first
        await ui.press("S", "g")
        await ui.see("STATUS↑")
        assert "NotReady" in ui.row(ui.rows()[0])
        await ui.press("A", "A", "g")
        await ui.see("AGE↓")
        assert ui.rows()[0].startswith(("cp-", "v100-"))
        await ui.press("s")
        await ui.dialog("Sort by")
        await ui.press(*"sy", "enter")
        await ui.at_main()
        await ui.press("g")
        await ui.see("SYNC↑")
        assert "▲ 3 changes" in ui.row(ui.rows()[0])


async def test_wide_mode_scrolls_to_every_column_on_a_small_terminal(fleet):
    async with fleet(SMALL) as ui:
        await ui.see("more columns")
        await ui.press("ctrl+w")
        await ui.no_longer_see("more columns")
        await ui.type("l" * 16)
        await ui.see("INTERNAL-IP", "10.20.1.21")
        assert ui.rows()[:2] == ["app-a01", "app-a02"], "NAME is pinned"


async def test_columns_come_back_when_the_cell_that_crowded_them_out_has_gone(lab):
    async with lab(size=SMALL) as ui:
        heading = ui.lines("NodeTable")[0]
        await ui.see("PROFILE")
        ui.mock.put(node_object("long" * 10))
        await ui.no_longer_see("PROFILE")
        ui.mock.delete(NODES, "long" * 10)
        await ui.see("PROFILE")
        assert ui.lines("NodeTable")[0] == heading


async def test_any_label_can_be_a_column_and_is_remembered(fleet, private_home):
    async with fleet() as ui:
        await ui.see("ZONE POOL TYPE", "eu-west-1a general m7i.4xlarge", within="NodeTable")
        await ui.press("L")
        await ui.dialog("Label as a column")
        await ui.type("cud")
        await ui.see("no node has the label")
        await ui.press("tab", "enter")
        await ui.see("CUDA", within="NodeTable")
        await ui.until(lambda: remembered_columns().labels == ("acme.example/cuda",))
    async with fleet() as ui:
        await ui.see("CUDA", within="NodeTable")
        await ui.press("L")
        await ui.dialog("acme.example/cuda")
        await ui.press("tab", "enter")
        await ui.at_main()
        await ui.no_longer_see("CUDA")
        await ui.until(lambda: remembered_columns() == Columns())


async def test_columns_that_cannot_be_read_are_named_and_not_overwritten(lab, private_home):
    remember_columns(Columns())
    (file,) = private_home.rglob("columns.json")
    file.write_text('{"version": 2}')
    async with lab() as ui:
        await ui.see("Delete it")
        await ui.press("ctrl+w")
        await ui.see("not remembered")
    assert file.read_text() == '{"version": 2}'


async def test_names_sort_as_numbers(lab):
    names = ["ip-10-3-226", "ip-10-29-89", "ip-10-30-9", "ip-10-30-84"]
    async with lab([node_object(name) for name in names]) as ui:
        assert [name for name in ui.rows() if name in names] == names


async def test_marks(fleet):
    async with fleet() as ui:
        await ui.press("space", "j", "j", "ctrl+space")
        await ui.see("3 marked")
        await ui.press("k", "space")
        await ui.see("2 marked")
        assert [ui.row(f"app-a0{number}")[0] for number in (1, 2, 3)] == ["✓", "a", "✓"]
        await ui.press("ctrl+backslash")
        await ui.no_longer_see("marked")


async def test_the_command_lines_scope_starts_as_filter_and_marks(fleet):
    async with fleet(scope=Scope(("db-b01",), Selector.parse("acme.example/ssd"))) as ui:
        await ui.see("3 of 60 · 1 marked", "-l acme.example/ssd")


async def test_names_and_a_selector_choose_the_nodes_that_have_both(lab):
    nodes = [node_object(name, {"zone": "y" if name == "b" else "x"}) for name in "abc"]
    async with lab(nodes, scope=Scope(("a", "b"), Selector.parse("zone=x"))) as ui:
        await ui.press("a")
        await ui.approve()
        await ui.close("1 node change applied")
        assert [write.name for write in ui.mock.writes] == ["a"]


async def test_cursor_marks_and_scroll_stay_put_while_rows_change(fleet):
    async with fleet() as ui:
        await ui.press("ctrl+f", "ctrl+f", "k", "k", "space")
        await ui.see("1 marked")
        rows, cursor = ui.rows(), ui.cursor()
        ui.mock.put(node_object("aaa-1"))
        ui.mock.put(node_object("aaa-2"))
        ui.mock.delete(NODES, "app-a01")
        ui.mock.edit(NODES, cursor, {"metadata": {"labels": {"acme.example/stray": "1"}}})
        await ui.see("61 nodes", "14 drifted")
        assert (ui.rows(), ui.cursor()) == (rows, cursor)
        assert ui.row(cursor).startswith("✓")
        assert "▲ 1 change" in ui.row(cursor)


async def test_the_mouse_selects_sorts_and_opens(fleet):
    async with fleet() as ui:
        await ui.pilot.click("NodeTable", (6, 2))
        await ui.until(lambda: ui.cursor() == "app-a02")
        await ui.pilot.click("NodeTable", (6, 2))
        await ui.close("Node app-a02")
        await ui.pilot.click("NodeTable", (18, 0))
        await ui.see("STATUS↑")


@given(
    st.lists(st.dictionaries(st.sampled_from(["a", "ab", "b", "bc", "c"]), st.none() | st.integers(0, 2))),
    st.sampled_from([NAME, TAINTS]),
    st.booleans(),
)
def test_rows_placed_one_by_one_equal_a_fresh_sort(bursts, column, only_drift):
    plans = {}
    rows = NodeRows(plans, Readings({}, lambda: None))
    rows.sort_by(column)
    rows.set_filter(
        parse_filter("b", Workloads(lambda is_sought: set(), rows.every)), Only.DRIFT if only_drift else None
    )
    for burst in bursts:
        for name, taints in burst.items():
            plans.pop(name, None)
            if taints is not None:
                node = live_node(name, taints=[f"t{index}:NoSchedule" for index in range(taints)])
                plans[name] = NodeDiff(name, SyncState.DRIFTED if taints else SyncState.IN_SYNC, node)
        rows.update(burst)
    wanted = [it for it in plans.values() if "b" in it.name and (it.live.taints or not only_drift)]
    wanted.sort(key=lambda it: (len(it.live.taints) * (column is TAINTS), it.name), reverse=True)
    assert [rows[index].name for index in range(len(rows))] == [it.name for it in wanted]
    assert [rows.index_of(it.name) for it in wanted] == list(range(len(wanted)))
    longest = [
        max((len(each.text(rows.entry(plan))) for plan in plans.values()), default=0) for each in (NAME, SYNC)
    ]
    assert [rows.rooms[rows.columns.index(each)][0] for each in (NAME, SYNC)] == longest
