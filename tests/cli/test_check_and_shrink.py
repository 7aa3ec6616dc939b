import json
import re
import shlex
from pathlib import Path

import pytest

from nodeplan.scheduling.capacity.shrink import Shrinker
from tests.cli.test_whatif_and_why import MOCK, dump, keys_in
from tests.scheduling.clusters import node, pod
from tests.support.commands import nodeplan

DOCS = Path(__file__).parents[2] / "docs"
TYPE = "node.kubernetes.io/instance-type"


def documented(page):
    return set(re.findall(r"`(\w+)`", (DOCS / page).read_text() + (DOCS / "findings.md").read_text()))


def test_check_lists_the_worst_first_with_its_trigger():
    ran = nodeplan("check", *MOCK, "-o", "json")
    assert ran.code == 1
    assert [(each["workload"], each["effect"], each["trigger"]) for each in ran.json["findings"]][:3] == [
        ("Deployment shop/search", "down", "drain"),
        ("Deployment shop/search", "blocked", "rollout"),
        ("Deployment shop/mailer", "interrupted", "drain"),
    ]
    assert keys_in(ran.json) <= documented("check.md")


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("", 1),
        ("--fail-on lost", 0),
        ("--accept shop/search", 0),
        ("--accept shop/search --fail-on interrupted", 1),
        ("-n data", 0),
        ("-n data --fail-on degraded", 1),
        ("-n shpo", 2),
        ("--accept search", 2),
    ],
)
def test_check_gates_on_what_is_left(arguments, code):
    assert nodeplan("check", *arguments.split(), *MOCK).code == code


def test_check_says_when_an_option_matches_nothing():
    ran = nodeplan("check", "--accept", "shop/serach", "--by", "owner", *MOCK)
    assert "shop/serach matches no finding. Did you mean 'shop/search'?" in ran.err
    assert "has the label owner" in ran.err


def test_check_groups_by_team():
    out = nodeplan("check", "--by", "namespace", *MOCK).out
    assert re.search(r"^shop\n.*EFFECT.*\n  down +shop/search.*^data\n.*data/postgres", out, re.S | re.M)


@pytest.mark.parametrize("command", ["check", "shrink"])
def test_no_answer_is_given_without_the_pods(tmp_path, command):
    (tmp_path / "nodes.json").write_text(json.dumps(node("a")))
    ran = nodeplan(command, "--mock", tmp_path / "nodes.json")
    assert (ran.code, ran.out) == (2, "")
    assert "without the pods" in ran.err


@pytest.mark.parametrize(("command", "verdict"), [("check", "1 down"), ("shrink", "2 of 9 nodes can go")])
@pytest.mark.parametrize(("form", "table"), [("markdown", "| EFFECT |"), ("html", "<table")])
def test_an_answer_can_be_a_page(command, verdict, form, table):
    out = nodeplan(command, *MOCK, "-o", form).out
    assert verdict in out
    assert table in out


def test_the_command_that_shrink_prints_goes_through():
    answer = nodeplan("shrink", *MOCK, "-o", "json").json
    assert (len(answer["remove"]), answer["bound"], answer["complete"]) == (2, 5, True)
    assert sum(len(each["nodes"]) for each in answer["keep"]) == 7
    assert keys_in(answer | {"freed": {}}) <= documented("shrink.md")
    assert nodeplan(*shlex.split(answer["command"])[1:], "--yes", *MOCK).code == 0


def test_a_selector_keeps_the_other_nodes():
    assert nodeplan("shrink", "-l", "shop.example/pool=gpu", *MOCK, "-o", "json").json["remove"] == ["gpu-c1"]


def test_an_interrupted_search_prints_its_best_answer(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Shrinker, "_one_more_each", interrupted)
    ran = nodeplan("shrink", "--survive", "none", *MOCK, "-o", "json")
    assert (ran.code, ran.json["complete"], bool(ran.json["remove"])) == (2, False, True)


def priced(folder, text):
    (folder / "prices.yaml").write_text(text)
    nodes = [node(name, labels={TYPE: name}) for name in ("cheap", "dear")]
    mock = dump(folder, *nodes, pod("web-1", "dear", "1"), pod("web-2", "dear", "1"))
    return nodeplan("shrink", "--survive", "none", "--prices", folder / "prices.yaml", *mock, "-o", "json")


@pytest.mark.parametrize("text", ["cheap: 0.1\ndear: 0.50", json.dumps({"cheap": 0.1, "dear": 0.5})])
def test_prices_free_the_most_money(tmp_path, text):
    answer = priced(tmp_path, text).json
    assert (answer["remove"], answer["monthly_saving"]) == (["dear"], 365)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("cheap: 0.1\ndear: $0.50", "prices.yaml:2: the price of dear is '$0.50'"),
        ("cheap: 0,1", "prices.yaml:1: the price of cheap is '0,1'"),
        ("cheap: -1", "prices.yaml:1: the price of cheap is '-1'"),
        ("cheap: 1\ncheap: 2", "prices.yaml:2: "),
        ("cheap,0.1\ndear,0.5", "prices.yaml:1: this is not a mapping of prices"),
        ("", "prices.yaml: has no prices"),
        ("other: 1", "none of the instance types here: cheap, dear"),
    ],
)
def test_a_price_that_cannot_be_used_is_named(tmp_path, text, error):
    ran = priced(tmp_path, text)
    assert (ran.code, ran.out) == (2, "")
    assert error in ran.err
