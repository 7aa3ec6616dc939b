import json

import pytest
from markdown_it import MarkdownIt

from tests.cli.mock_site import mock_site
from tests.support.commands import nodeplan
from tests.support.objects import node_object
from tests.support.workloads import pod_object

HOSTILE = "@everyone #1 [a](http://x.invalid) ![b](c) <img src=x> </details> | a |\n```\n~~~\n# title `"


def comment(tmp_path, objects, nodes, code=1, **fields):
    ran = nodeplan("plan", *mock_site(tmp_path, objects, nodes, **fields), "-o", "markdown")
    assert ran.code == code, ran.err
    return ran.out


def outside_code(markdown):
    blocks = MarkdownIt("commonmark").enable("table").parse(markdown)
    tokens = [token for block in blocks for token in block.children or [block]]
    return "".join(token.content for token in tokens if token.type not in ("fence", "code_inline"))


def test_the_verdict_comes_first_then_the_impact_then_the_folded_changes(tmp_path):
    text = comment(tmp_path, [node_object("a"), pod_object("db", "a")], {"a": {"taints": ["t:NoExecute"]}})
    places = [
        text.index(it) for it in ("May disrupt pods", "default/db", "<details>", "[+] a: taint t:NoExecute")
    ]
    assert places == sorted(places) and "May disrupt pods" in text.splitlines()[0]


def test_text_from_files_and_the_cluster_is_only_ever_code(tmp_path):
    live = [node_object("a", annotations={"old": HOSTILE})]
    declared = {"a": {"annotations": {"old": "1", "new": HOSTILE}}, "gone": {"profile": HOSTILE}}
    text = comment(tmp_path, live, declared, code=2, cluster="a`@everyone`<b>")
    assert "@everyone" in text
    plain = outside_code(text)
    assert plain.count("</details>") == 1 and not any(
        it in plain for it in ("@", "#", "<img", "<b>", "http", "|")
    )


@pytest.mark.parametrize(("value", "words"), [("same", "on 1,500 nodes"), ("{}", "more lines")])
def test_a_large_plan_is_cut_to_fit_and_says_so(tmp_path, value, words):
    names = [f"node-{number}" for number in range(1500)]
    declared = {
        name: {"annotations": {"example.com/note": f"{'é' * 40}{value.format(name)}"}} for name in names
    }
    text = comment(tmp_path, map(node_object, names), declared)
    assert len(text.encode()) < 65_536 and words in text and "Cut to fit" in outside_code(text)
    assert text.rstrip().endswith("</details>")


def test_a_plan_that_fails_is_a_comment_too(tmp_path):
    text = comment(tmp_path, [], {"a": {"lables": json.dumps(HOSTILE)}}, code=2)
    assert "Could not be planned" in text.splitlines()[0] and "lables" in text


def test_only_changes_to_nodes_are_said_to_disrupt_no_pod(tmp_path):
    nodes, settings = (
        {"a": {"labels": {"x": "1"}}},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}},
    )
    assert "disrupt no pod" in comment(tmp_path, [node_object("a")], nodes)
    assert "disrupt no pod" not in comment(tmp_path, [node_object("a")], nodes, manifests=[settings])


def test_annotation_values_that_may_be_secret_are_hidden(tmp_path):
    live = {"bmc-password": "hunter2", "hook": "https://bot:pw-old@example.com", "join-token": "undeclared"}
    declared = {"bmc-password": "n3wpass", "hook": "gone", "api-key": "added", "owner": "team-a"}
    site = mock_site(tmp_path, [node_object("a", annotations=live)], {"a": {"annotations": declared}})
    text = nodeplan("plan", *site, "--strict", "-o", "markdown").out
    assert not [value for value in ("hunter2", "n3wpass", "pw-old", "added", "=undeclared") if value in text]
    assert "bmc-password=<hidden> (was <hidden>)" in text and "owner=team-a" in text


def test_pools_that_disagree_do_not_quote_an_annotation(tmp_path):
    profiles = {name: {"annotations": {"bmc-password": f"secret-{name}"}} for name in "pq"}
    pools = [{"name": name, "names": ["a"], "profile": name} for name in "pq"]
    text = comment(tmp_path, [node_object("a")], {}, code=2, profiles=profiles, pools=pools)
    assert "bmc-password" in text and "secret-" not in text
