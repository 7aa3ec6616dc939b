"""`apply --watch`, as a real process."""

import signal
from contextlib import contextmanager

import pytest

from nodeplan.operations.watch.watcher import KEPT_ENTRIES
from nodeplan.plan.journal import Journal
from tests.live.roles import released_role
from tests.support.commands import start_nodeplan
from tests.support.objects import node_object
from tests.support.waiting import wait_until
from tests.support.workloads import controller_object, create, pod_object

POOL = [{"name": "gpu", "selector": "gpu", "profile": "gpu"}]


def declare(site, **profile):
    site.declare(profiles={"gpu": profile}, pools=POOL)


def gpu(name, *taints):
    return node_object(name, {"gpu": ""}, taints)


@contextmanager
def watching(site):
    """Gives a function that waits for words in its log."""
    log = site.folder.parent / "log"
    arguments = ["apply", site.folder, "--watch", "--yes", "--kubeconfig", site.kubeconfig]
    with log.open("w") as stream, start_nodeplan(*arguments, stdout=stream, stderr=stream) as process:

        def logged(words, times=1):
            wait_until(lambda: log.read_text().count(words) >= times or process.poll() is not None, words)
            assert process.poll() is None, log.read_text()
            return log.read_text()

        try:
            logged("Watching")
            yield logged
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0, log.read_text()


def tier(site, name):
    return site.settings()[name]["labels"].get("example.com/tier")


def drift(site, name):
    site.cluster.patch_node(name, {"metadata": {"labels": {"example.com/tier": "theirs"}}})


@pytest.mark.parametrize("user", ["product", "writer"])
def test_a_node_that_joins_or_drifts_is_fixed_but_never_at_a_pods_cost(site, user):
    site.cluster.add_nodes(gpu("busy"), gpu("idle"))
    create(site.cluster, pod_object("db", "busy"))
    declare(site, labels={"tier": "gpu"}, taints=["gpu:NoExecute"], absent={"taints": ["starting"]})
    site.kubeconfig = site.cluster.kubeconfig_for(user)
    with released_role(site.cluster, "writer", "nodeplan-write"), watching(site) as logged:
        logged("busy: left alone, as it needs consent: default/db")
        site.cluster.add_nodes(gpu("new", "starting:NoSchedule"))
        wait_until(lambda: tier(site, "new") == tier(site, "idle") == "gpu")
        assert site.settings()["new"]["taints"] == [{"key": "gpu", "effect": "NoExecute"}]
        drift(site, "idle")
        assert logged("idle: example.com/tier=gpu (was theirs)").count("needs consent") == 1
    assert site.settings()["busy"] == {"labels": {"gpu": ""}, "taints": [], "annotations": {}}


def test_of_two_changes_that_are_harmful_only_together_one_is_made(site):
    site.cluster.add_nodes(*(node_object(name, {"gpu": "", "example.com/ssd": "1"}) for name in "ab"))
    create(site.cluster, pod_object("db", "a", selector={"example.com/ssd": "1"}))
    declare(site, labels={"tier": "gpu"})
    with watching(site) as logged:
        logged("needs consent")
    assert len(site.having("example.com/ssd")) == 1


def test_saved_files_are_followed_and_a_broken_save_changes_nothing(site):
    site.cluster.add_nodes(gpu("a"))
    declare(site, labels={"tier": "one"})
    with watching(site) as logged:
        declare(site, labels={"tier": "two"})
        wait_until(lambda: tier(site, "a") == "two")
        cut_short = "cluster: prod\nlabel_prefix: example.com\nnodes:\n- name: a\n  labels:\n"
        for times, broken in enumerate(["nodes: [", cut_short], 1):
            (site.folder / "cluster.yaml").write_text(broken)
            logged("The last good inventory stays in use", times)
            drift(site, "a")
            wait_until(lambda: tier(site, "a") == "two")
        declare(site, labels={"tier": "three"})
        wait_until(lambda: tier(site, "a") == "three")


def test_it_outlives_a_restart_of_the_api_server(site):
    declare(site, labels={"tier": "gpu"})
    with watching(site) as logged:
        site.cluster.kill("kube-apiserver")
        try:
            logged("Trying again")
        finally:
            site.cluster.start_api_server()
        site.cluster.add_nodes(gpu("late"))
        wait_until(lambda: tier(site, "late") == "gpu")


def test_it_backs_off_from_a_contested_key_and_still_fixes_the_others(site):
    site.cluster.add_nodes(gpu("a"))
    declare(site, labels={"tier": "gpu", "rack": "r1"})
    with watching(site) as logged:
        for _ in range(6):
            wait_until(lambda: tier(site, "a") == "gpu")
            drift(site, "a")
        logged("a: another writer keeps changing the label example.com/tier; backing off for 4 s")
        site.cluster.patch_node("a", {"metadata": {"labels": {"example.com/rack": None}}})
        logged("[+] a: example.com/rack=r1", 2)
        wait_until(lambda: tier(site, "a") == "gpu")


def test_its_journal_is_bounded_and_takes_nothing_from_others(site):
    site.cluster.add_nodes(gpu("a"))
    declare(site, labels={"tier": "gpu"})
    typed = site.apply("-o", "json").json["journal_id"]
    folder = Journal().state_folder / "journal"
    for number in range(2 * KEPT_ENTRIES):
        (folder / f"20200101-000000-{number:06}-watch.json").write_bytes(
            (folder / f"{typed}.json").read_bytes()
        )
    with watching(site) as logged:
        drift(site, "a")
        logged("1 node change applied")
    assert len(Journal().ids()) == KEPT_ENTRIES + 1 and typed in Journal().ids()


@pytest.mark.parametrize("options", [[], ["--yes", "--allow-disruption"], ["--yes", "--dry-run"]])
def test_options_that_do_not_go_with_it_are_refused(site, options):
    assert "--watch" in site.run("apply", site.folder, "--watch", *options, code=2).err


def test_a_cordon_hides_no_harm(site):
    site.cluster.add_nodes(node_object("a", {"gpu": "", "example.com/backup": "true"}))
    site.cluster.patch_node("a", {"spec": {"unschedulable": True}})
    create(site.cluster, controller_object("CronJob", "backup", selector={"example.com/backup": "true"}))
    declare(site, labels={"tier": "gpu"})
    with watching(site) as logged:
        assert "a: left alone, as it needs consent" in logged(" a: ")
    assert site.having("example.com/backup") == ["a"]
