"""`uses` on the real API server, with the role in docs/safety.md."""

import re
from pathlib import Path

import pytest
import yaml

from tests.cluster.uses.cluster import DEFINITION, FOUND, FOUND_DEEP, KEY, OBJECTS, PEER, definition, found
from tests.support.commands import installed
from tests.support.control_plane import ApiFailure
from tests.support.waiting import wait_until
from tests.support.workloads import path_of, set_status

_SAFETY = (Path(__file__).parents[2] / "docs" / "safety.md").read_text()
_DOCUMENTS = [
    each for block in re.findall("(?s)```yaml(.*?)```", _SAFETY) for each in yaml.safe_load_all(block)
]
ROLE = next(each for each in _DOCUMENTS if each.get("metadata") == {"name": "nodeplan-uses"})


def post(cluster, content):
    try:
        return cluster.request("POST", path_of(content, named=False).replace("classs", "classes"), content)
    except ApiFailure as failure:
        assert failure.code == 404, failure  # Its kind is not served yet.


@pytest.fixture(scope="module")
def server(new_control_plane):
    subjects = [{"kind": "User", "name": "reader"}]
    reference = {"kind": "ClusterRole", "name": "nodeplan-uses"}
    binding = ROLE | {"kind": "ClusterRoleBinding", "subjects": subjects, "roleRef": reference}
    with new_control_plane() as cluster:
        for content in [ROLE, binding, DEFINITION, definition("other.example.com", "Widget"), *OBJECTS]:
            assert post(cluster, content)
            if "status" in content:
                set_status(cluster, content, content["status"])
        wait_until(lambda: post(cluster, PEER), "the custom kind")
        yield cluster


def uses(server, user, *options):
    server.forget_requests()
    return installed("uses", f"{KEY}=batch", "--kubeconfig", server.kubeconfig_for(user), *options)


def test_the_role_is_enough_to_find_every_kind_of_use(server):
    ran = uses(server, "reader", "-o", "json")
    assert (ran.code, ran.err, ran.json["complete"], found(ran.json)) == (0, "", True, FOUND)


def test_deep_uses_every_rule_reads_no_secret_and_names_what_it_may_not_read(server):
    ran = uses(server, "reader", "--deep", "-o", "json")
    assert (found(ran.json), ran.json["complete"]) == (FOUND_DEEP, False)
    assert [each["resource"] for each in ran.json["unread"]] == ["widgets.other.example.com"]
    assert "warning: widgets.other.example.com could not be read" in ran.err
    granted = {resource for rule in ROLE["rules"] for resource in rule["resources"]} - {"*"}
    asked = {
        (event["verb"], event["objectRef"]["resource"]) for event in server.requests() if "objectRef" in event
    }
    assert asked == {("list", resource) for resource in granted | {"bgppeers", "widgets"}}


def test_with_no_rights_it_fails_instead_of_finding_nothing(server):
    ran = uses(server, "nobody", "--deep")
    assert (ran.code, ran.out) == (2, "")
