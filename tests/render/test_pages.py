"""`-o markdown` and `-o html`, and what an answer leads with."""

import os
import pty
import re
import termios
from contextlib import suppress
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from nodeplan_tui.render.document import Bar, Item, Table, Tone, fold
from nodeplan_tui.render.html import html_page
from nodeplan_tui.render.markdown import inert, markdown_page
from tests.scheduling.clusters import node, pod
from tests.support.commands import SAMPLES, nodeplan, start_nodeplan
from tests.support.objects import whole_cluster

MOCK = ("--mock", SAMPLES / "crowded" / "state.yaml")
HOSTILE = (
    '"><script>alert(1)</script> <img src=//x.invalid> @all #1 [a](b) | \\| `` ` {{7*7}} </details>'
    " \x1b[2J\n# z"
)
SHOWN = HOSTILE.replace("\x1b", "\\x1b").replace("\n", "\\n")
COMMANDS = [
    "whatif --each zone --as failed",
    "whatif -l pool",
    "why",
    "nodes",
    "roll a --dry-run --no-inventory",
]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text, self.outside_code, self._in_code = set(), set(), "", "", False
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)
        self._in_code = tag == "code"

    def handle_endtag(self, tag):
        self._in_code = False

    def handle_data(self, data):
        self.text += data
        self.outside_code += "" if self._in_code else data


def rendered(markdown):
    return Page(MarkdownIt("gfm-like").render(markdown))


def dump(folder, *objects):
    (path := folder / "dump.json").write_text(whole_cluster(objects))
    return "--mock", path


@pytest.fixture
def hostile(tmp_path):
    nodes = [node("a"), node("b")]
    nodes[0]["metadata"]["labels"] |= {"topology.kubernetes.io/zone": "z", "pool": "p"}
    nodes[0]["status"]["nodeInfo"] = {"kubeletVersion": HOSTILE}
    pods = [pod("db-0", "a", owner="StatefulSet/db"), pod("big", cpu="999", owner="StatefulSet/db")]
    for each in pods:
        each["metadata"]["ownerReferences"][0]["name"] = HOSTILE
    return dump(tmp_path, *nodes, *pods)


@pytest.mark.parametrize("page", [html_page, markdown_page])
def test_every_part_of_a_page_is_escaped(page):
    cell = (HOSTILE, Tone.PLAIN)
    table = Table([HOSTILE, HOSTILE], [[cell, Bar(0.5)]], groups=[HOSTILE])
    folds = [fold(HOSTILE, [HOSTILE, fold(HOSTILE, [table])], is_open=is_open) for is_open in (True, False)]
    source = page(HOSTILE, HOSTILE, [Item([cell]), HOSTILE, table, fold(HOSTILE, [table]), *folds])
    shown = Page(source) if page is html_page else rendered(source)
    assert shown.text.count(SHOWN) == shown.text.count("alert") > 15
    assert not shown.tags & {"script", "img", "a"}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_page_loads_nothing_and_shows_hostile_names_as_text(hostile, command):
    ran = nodeplan(*command.split(), *hostile, "-o", "html")
    page = Page(ran.out)
    assert SHOWN in page.text, ran.err
    assert not page.tags & {"script", "img", "link", "a", "iframe"}
    assert page.attributes <= {
        *("lang", "charset", "http-equiv", "content", "name", "class", "scope", "colspan", "data-title"),
        *("style", "open"),
    }
    assert not re.search(r"url\(|@import|\x1b", ran.out)
    assert re.search(r"on \d{4}-\d\d-\d\d at \d\d:\d\d UTC", page.text)
    assert "by zone" in page.text and "by pool" in page.text and 'class="verdict' in ran.out


@pytest.mark.parametrize("command", COMMANDS)
def test_markdown_shows_hostile_names_as_text(hostile, command):
    ran = nodeplan(*command.split(), *hostile, "-o", "markdown")
    page = rendered(ran.out)
    assert SHOWN in page.text, ran.err
    assert not page.tags & {"script", "img", "a", "h1", "em"}
    assert not re.search(r"[@#<`\x1b]", page.outside_code)


@pytest.mark.parametrize(
    "text",
    ["1. a", "1) a", "- a", "# a", "---", "**a**", "_a_", "www.x.invalid", "&amp;", ":tada:", "a\\", "(`)."],
)
def test_a_line_of_markdown_is_a_paragraph_of_the_same_text(text):
    page = rendered(inert(text))
    assert page.text.strip() == text and page.tags <= {"p", "code"}


def test_a_page_lists_findings_by_namespace_the_worst_first():
    page = nodeplan(
        "whatif", "-l", "topology.kubernetes.io/zone=zone-a", "--as", "failed", *MOCK, "-o", "html"
    ).out
    assert re.findall(r'scope="rowgroup"[^>]*>(\w+)', page) == ["shop", "data"]


def test_whatif_leads_with_the_verdict_the_findings_and_the_load():
    lines = [" ".join(line.split()) for line in nodeplan("whatif", "web-a2", *MOCK).out.splitlines()]
    assert lines[:3] == [
        "If web-a2 is drained (1 of 9 nodes): 1 down, 9 unaffected",
        "",
        "EFFECT WORKLOAD READY WHY FIX",
    ]
    assert lines[3].startswith("down shop/search 1 → 0")
    assert lines[lines.index("Requested on schedulable nodes, by zone") + 2].startswith(
        "zone-a 3 → 2 ■■■■■■■··· 68%"
    )


def test_the_load_after_counts_moved_pods_and_added_nodes_but_no_cordoned_one(tmp_path):
    nodes = [node("a", cpu="4"), node("b", cpu="4"), node("closed", cpu="4", cordoned=True)]
    cluster = dump(tmp_path, *nodes, pod("web-1", "a", "1"), pod("web-2", "b", "1"))

    def load(*more):
        row = re.search(r"all +(\d → \d) .*?(\d+)% .*?(\d+)%", nodeplan("whatif", "a", *more, *cluster).out)
        return row.groups()

    assert load() == ("2 → 1", "25", "50")
    assert load("--add", "3", "--like", "a") == ("2 → 4", "25", "12")


def test_each_says_which_part_of_each_zone_it_took():
    text = nodeplan(
        "whatif", "-l", "shop.example/pool=general", "--each", "zone", "--as", "removed", *MOCK
    ).out
    assert text.startswith(
        "Each zone removed in turn, taking only the nodes that match shop.example/pool=general"
    )
    assert text.count(" 2 of 3 ") == 3
    assert (
        "If the nodes of zone zone-a that match shop.example/pool=general are removed (2 of its 3 nodes)"
        in text
    )
    assert "Nodes: web-a1, web-a2\n" in text


def test_work_that_is_lost_exits_with_1_though_all_fits_and_each_shows_every_such_scenario(tmp_path):
    cluster = dump(tmp_path, *map(node, "abc"), pod("one", "a", owner=""), pod("two", "b", owner=""))
    ran = nodeplan("whatif", "a", *cluster, "-o", "json")
    assert (ran.code, ran.json["room"], ran.json["findings"][0]["effect"]) == (1, "fits", "lost")
    assert nodeplan("whatif", "c", *cluster).code == 0
    text = nodeplan("whatif", "--each", "node", *cluster).out
    assert re.findall(r"lost +default/(\w+)", text) == ["one", "two"]


@pytest.mark.parametrize(
    ("command", "no_color"),
    [("whatif --each zone --as failed", ""), ("whatif --each zone --as failed", "1"), ("nodes", "1")],
)
def test_a_terminal_gets_colour_and_tables_of_its_width(command, no_color):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    shown = b""
    with start_nodeplan(*command.split(), *MOCK, stdout=theirs, env=environment):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    assert ("\x1b[1;31mdown" in shown.decode()) == (b"\x1b" in shown) == (not no_color)
    lines = re.sub(r"\x1b\[[0-9;]+m", "", shown.decode()).splitlines()
    assert len(lines) > 9 and max(map(len, lines)) <= 80


def test_a_roll_leads_with_its_findings_and_its_page_holds_the_refusal():
    roll = "roll", "web-a2", "--dry-run", "--no-inventory", *MOCK
    text = nodeplan(*roll)
    assert text.out.startswith("If 1 node is rolled: refused, with 1 down")
    assert re.search(r"\ndown +shop/search +1 → 0", text.out)
    page = nodeplan(*roll, "-o", "html")
    assert page.code == text.code == 2
    assert "shop/search" in Page(page.out).text.partition("In the way")[2].partition("blocked: web-a2")[0]


def test_a_roll_that_writes_has_no_page():
    ran = nodeplan("roll", "web-b1", "--yes", *MOCK, "-o", "html")
    assert (ran.code, ran.out) == (2, "") and "add --dry-run" in ran.err
