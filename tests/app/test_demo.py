"""The default demo, and each of its stories."""

from tests.support.commands import SAMPLES, nodeplan
from tests.support.production import FILE, state_text


def test_the_sample_is_what_its_script_makes():
    assert FILE.read_text() == state_text(), "run `make samples`"


def test_each_feature_has_its_story():
    mock = "--mock", FILE, "-o", "json"
    assert all(
        node["requested"]["cpu"] > 500 and node["used"] for node in nodeplan("nodes", *mock).json["nodes"]
    )
    grave = {(each["workload"], each["effect"]) for each in nodeplan("check", *mock).json["findings"]}
    assert {
        ("Deployment policy/gatekeeper", "down"),
        ("StatefulSet data/zookeeper", "down"),
        ("Deployment payments/ledger", "blocked"),
    } < grave
    why = nodeplan("why", "--mock", FILE).out
    assert "ml/recommender: 1 pod" in why and "not created" not in why
    assert len(nodeplan("shrink", *mock).json["remove"]) >= 2
    assert not nodeplan("plan", SAMPLES / "production", *mock).json["needs_consent"]


async def test_the_hog_is_found_by_name_and_its_node_recovers_once_it_is_evicted(production):
    async with production() as ui:
        await ui.see(
            "24 nodes 1 under pressure 1 overloaded 1 pod Pending ● 22 in sync ▲ 2 drifted",
            "CPU ■■■■···· 54%",
        )
        await ui.filter("thumbnailer")
        await ui.see("1 of 24 · by workload")
        await ui.press("enter")
        await ui.dialog("97% used", "Running 0 2.93 100m")
        await ui.press("x")
        await ui.approve()
        await ui.dialog("Evicted: 1 pod gone")
        await ui.press("escape")
        await ui.close("Pods (")
        await ui.press("ctrl+r")
        await ui.no_longer_see("overloaded")


async def test_a_whole_pool_is_edited_in_its_profile_and_drift_names_who_made_it(production, tmp_path):
    async with production() as ui:
        await ui.filter("team=search")
        await ui.press("w")
        await ui.see("set by kubectl-label", within="DiffPane")
        await ui.press("escape")
        await ui.filter("nodegroup=data")
        await ui.press("ctrl+a", "E")
        await ui.dialog("Edit the profile data these are all of pool data")
        await ui.press("enter")
        await ui.dialog("Edit the profile data in the file")
        await ui.press("enter")
        await ui.dialog("Label of the profile data")
        await ui.press(*"disk=ssd", "enter")
        await ui.see("6 drifted")
    written = (tmp_path / "production" / "cluster.yaml").read_text()
    assert "disk: ssd" in written and "ip-10" not in written
