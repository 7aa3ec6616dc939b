"""Manifests, releases and subnet tags in the journal."""

import json

from nodeplan import Journal
from tests.support.commands import nodeplan
from tests.support.objects import node_object

SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: hunter2}\n"
RELEASE = "releases:\n- {name: web, namespace: shop, chart: web, version: 1.0.0, repository: 'https://charts.example.com'}\n"


def test_an_apply_with_no_node_change_shows_in_the_history(tmp_path):
    (tmp_path / "state.json").write_text(json.dumps(node_object("a")))
    (tmp_path / "db.yaml").write_text(SECRET)
    (tmp_path / "cluster.yaml").write_text(
        f"cluster: prod\nlabel_prefix: example.com\nmanifests: [db.yaml]\n{RELEASE}"
    )
    mock = ("--mock", tmp_path / "state.json")
    ran = nodeplan("apply", tmp_path, "--yes", *mock, "-o", "json")
    assert ran.code == 0, ran.err
    entry_id = ran.json["journal_id"]

    assert "Secret default/db and 1 more  applied" in nodeplan("history").out
    assert "[+] Secret default/db" in nodeplan("history", entry_id).out
    assert entry_id not in nodeplan("history", "--node", "a").out
    stored = (Journal().state_folder / "journal" / f"{entry_id}.json").read_text()
    assert "hunter2" not in stored and "aHVudGVy" not in stored
    assert "no apply to undo" in nodeplan("undo", "--yes", *mock).err
