from nodeplan.cluster.backend.errors import Forbidden
from nodeplan.kube.resources import NODES, PODS
from tests.support.driving import SMALL, open_sample
from tests.support.objects import node_object


async def go_to(ui, text):
    """Moves the cursor down to the row that holds the text."""
    await ui.press("g")
    for _ in range(80):
        if text in ui.app.focused.cursor_text:
            return
        await ui.press("j")
    raise AssertionError(f"no row holds {text!r}:\n" + "\n".join(ui.lines()))


async def test_the_four_panes_and_the_header(fleet):
    async with fleet() as ui:
        await ui.see("─ Nodes ─", "─ Profile ─", "─ Label diff ─", "─ Manifest order ─")
        assert "MOCK cluster ml-prod context mock" in " ".join(ui.lines()[0].split())


async def test_the_demo_shows_an_eviction_and_a_stranded_workload_after_one_key(fleet):
    async with fleet(SMALL) as ui:
        await ui.see("plan harms 5 pods")
        await ui.press("3")
        await ui.see("If applied:", "blocked data/feature-store", "3 pods evicted", "1 pod stranded")
        await go_to(ui, "serving/ranker")
        await ui.press("enter")
        await ui.see("serving/ranker: 2 pods", "maintenance=firmware:NoExecute is not tolerated")


async def test_the_profile_pane_gives_each_source_and_what_it_overrode(tmp_path):
    async with open_sample("homelab", tmp_path) as ui:
        await ui.filter("nas")
        await ui.press("2", "z")
        await ui.see(
            "user: root node · cluster.yaml:21 overrides admin cluster · cluster.yaml:5",
            "key_path: ~/.ssh/homelab cluster · cluster.yaml:5",
        )
        await ui.press("escape", "escape")
        await ui.filter("pi-3")
        await ui.press("2", "z")
        await ui.see("home.example/power=battery:PreferNoSchedule node · cluster.yaml:30 overrides")
        await ui.see("Absent", "taint home.example/new defaults · cluster.yaml:37", "extends office")


async def test_a_key_that_is_not_ours_shows_who_set_it(lab):
    async with lab() as ui:
        ui.mock.edit(NODES, "a", {"metadata": {"labels": {"rack": "r1"}}}, manager="ansible")
        await ui.see("rack=r1 ansible", within="ProfilePane")


async def test_placement_names_the_nodes_that_would_accept_a_pod(fleet):
    async with fleet() as ui:
        await ui.filter("inf-a01")
        await ui.press("2", "z", "G", "enter", "G")
        await ui.see("nodeSelector:", "key: nvidia.com/gpu", "would accept such a pod", "would not:")


async def test_profiles_can_be_browsed(lab):
    async with lab() as ui:
        await ui.press("p")
        await ui.dialog("web 3 nodes", "spare unused")
        await ui.press("enter")
        await ui.see(
            "example.com/tier=web cluster.yaml:5", "Overridden by c: example.com/tier=edge", "b ▲ drifted"
        )


async def test_profiles_show_what_they_inherit_and_forbid_and_the_defaults(lab, inventory):
    inventory.write_text(
        "cluster: lab\n"
        "defaults: {labels: {site: home}, absent: {taints: [new]}}\n"
        "profiles:\n"
        "  web: {extends: base, absent: {labels: [old]}}\n"
        "  base: {labels: {tier: web}}\n"
        "nodes:\n"
        "  - {name: a, profile: web, absent: {labels: [tier]}}\n"
    )
    async with lab() as ui:
        await ui.see(
            "extends base cluster.yaml:5", "site=home defaults · cluster.yaml:2", within="ProfilePane"
        )
        await ui.press("p")
        await ui.dialog("web 1 node")
        await ui.press("enter", "G", "enter")
        await ui.dialog(
            "extends base cluster.yaml:5",
            "tier=web profile base · cluster.yaml:5",
            "Absent label kustodian.io/old cluster.yaml:4",
            "Overridden by a: kustodian.io/tier is absent cluster.yaml:7",
            "base extended by web",
            "site=home cluster.yaml:2",
            "Absent taint new cluster.yaml:2",
        )


async def test_equal_changes_fold_and_open_to_their_nodes(lab):
    async with lab() as ui:
        await ui.see("+ example.com/tier=web on 2 nodes", "+ example.com/tier=edge on c", within="DiffPane")
        await ui.press("3")
        await go_to(ui, "tier=web")
        await ui.press("l")
        await ui.see("on 2 nodes a b", within="DiffPane")
        ui.mock.edit(NODES, "a", {"metadata": {"labels": {"example.com/tier": "web"}}})
        await ui.see("+ example.com/tier=web on b", "1 declared key already in place", within="DiffPane")


async def test_one_nodes_diff_is_old_beside_new(fleet):
    async with fleet() as ui:
        await ui.filter("db-a01")
        await ui.press("w", "3", "z")
        await ui.see(
            "KEY OLD NEW + acme.example/disk — nvme - acme.example/ssd true —",
            "~ annotation acme.example/owner platform data-infra",
            "data/feature-store-0 on db-a01: stranded",
            within="DiffPane",
        )
        await ui.press("w")
        await ui.see("27 changes to nodes")


async def test_pods_that_cannot_be_read_make_the_impact_unknown(lab):
    async with lab() as ui:
        ui.mock.fail("list", Forbidden("cannot list pods"), resource=PODS)
        await ui.press("ctrl+r")
        await ui.see("Impact unknown: cannot list pods", "! impact unknown")
        await ui.press("a")
        await ui.dialog("type: lab")


async def test_pods_are_not_read_when_no_change_can_matter(lab):
    nodes = [node_object(name, {"example.com/tier": "edge" if name == "c" else "web"}) for name in "abc"]
    nodes[0]["metadata"]["annotations"] = {
        "x": "1",
        "example.com/nodeplan-owned": '{"version":1,"annotations":["x"]}',
    }
    async with lab(nodes) as ui:
        ui.mock.fail("list", Forbidden("cannot list pods"), resource=PODS)
        await ui.press("a")
        await ui.dialog("- annotation x=1 on a")
        assert "Impact" not in ui.text()


async def test_a_manifest_explains_its_place(fleet):
    async with fleet() as ui:
        await ui.press("4", "z")
        await ui.see("Stage 1 tier 10", "Namespace ml-platform unchanged", "quota-settings changed")
        await go_to(ui, "ConfigMap")
        await ui.press("enter")
        await ui.see("Tier 50:", "Waits for Namespace ml-platform", "Needed by", "Diff: update", "From ")
        await ui.press("enter")
        await go_to(ui, "cache-warmer")
        await ui.press("enter")
        await ui.see("! fits no node", "After the plan it fits no node:")


async def test_a_row_that_opens_scrolls_its_content_into_view(fleet):
    async with fleet(SMALL) as ui:
        await ui.press("4")
        await ui.see("Stage 4 tier 20, after what it needs")
        await ui.press("G", "enter")
        await ui.see("Tier 100:", "▸ YAML")


async def test_a_secrets_value_is_masked(fleet):
    async with fleet() as ui:
        manifests = ui.main.session.analysis.object_sets[0].manifests
        [secret] = [each.content for each in manifests if each.kind == "Secret"]
        await ui.press("4")
        await go_to(ui, "Secret")
        await ui.press("y")
        await ui.dialog("kind: Secret")
        await ui.press("c")
        for key, value in (secret.get("stringData") or secret["data"]).items():
            assert key in ui.text()
            assert value not in ui.text() + ui.app.clipboard


async def test_releases_and_subnets_join_the_panes(tmp_path):
    async with open_sample("eks-addons", tmp_path) as ui:
        await ui.see("Release ", within="ManifestsPane")
        await ui.press("3", "z")
        await ui.see("to subnets", "to releases", "kubernetes.io/role/elb")


async def test_an_inventory_without_add_ons_shows_nothing_of_them(lab):
    async with lab() as ui:
        await ui.see("No manifests.")
        assert "elease" not in ui.text()
        assert "ubnet" not in ui.text()


async def test_an_eks_anywhere_file_shows_its_groups_and_its_objects(tmp_path):
    async with open_sample("eks-anywhere", tmp_path) as ui:
        await ui.see("Cluster API objects (never applied)", "KubeadmControlPlane")
        await ui.press("p")
        await ui.dialog("control-plane", "3 nodes, 3 expected")
