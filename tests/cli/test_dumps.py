"""`--mock` with dumps as they are stored, and with dumps that lack something."""

import gzip
import json
import shutil
import tarfile

import pytest
import yaml

from nodeplan.cluster.backend.dumps import files
from nodeplan.cluster.backend.mock._dump import FROM_BUNDLES
from nodeplan.cluster.state import KINDS
from tests.support.commands import nodeplan
from tests.support.objects import node_object
from tests.support.workloads import claim_object, container, deployment_object, pod_object

READ = "Read 2 nodes and 2 pods in 2 namespaces from the dump."


def stored(content, version=5):
    content["metadata"] |= {"uid": f"uid-{content['metadata']['name']}", "resourceVersion": str(version)}
    return content


def pod(name, node, cpu="3", **spec):
    return stored(pod_object(name, node, owner="Deployment/web", containers=[container(cpu=cpu)], **spec))


def sized(name):
    node = stored(node_object(name))
    node["status"]["allocatable"] |= {"cpu": "4"}
    return node


NODES = [sized("a"), sized("b")]
PODS = [pod("shop/web", "a"), pod("data/db", "b")]
"""Neither fits beside the other, so a dump that loses one would say `fits`."""


def thing(api_version, kind, name, **fields):
    namespace, _, name = name.rpartition("/")
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def mixed(*items):
    return {"apiVersion": "v1", "items": list(items), "kind": "List", "metadata": {"resourceVersion": ""}}


def bare(items):
    return [
        {key: value for key, value in item.items() if key not in ("apiVersion", "kind")} for item in items
    ]


def typed(kind, items, **metadata):
    return {"kind": f"{kind}List", "apiVersion": "v1", "metadata": metadata, "items": bare(items)}


def as_json(content):
    return json.dumps(content, indent=4) + "\n"


def log(name):
    title = f"logs for container c of pod {name} ===="
    return f"==== START {title}\n{as_json(typed('Node', [sized('ghost')]))}no last newline==== END {title}\n"


def cluster_info(spell):
    parts = [spell(typed("Node", NODES)), spell(typed("Pod", PODS[:1])), log("shop/web")]
    return "".join([*parts, spell(typed("Pod", PODS[1:])), log("data/db")])


WHOLE = as_json(mixed(*NODES, *PODS))
BUNDLE = {
    "cluster/v1/nodes.yaml": yaml.safe_dump(mixed(*NODES)).replace(
        "name: a\n", 'name: a\n    creationTimestamp: "null"\n'
    ),
    "namespaced/shop/v1/pods.yaml": yaml.safe_dump(mixed(PODS[0])),
    "namespaced/data/v1/pods.yaml": yaml.safe_dump(mixed(PODS[1])),
    "namespaced/data/policy/v1/poddisruptionbudgets.yaml": yaml.safe_dump(mixed()),
    "namespaced/data/pods/db/db.yaml": yaml.safe_dump(stored(pod("data/db", "b", cpu="1"), version=4)),
    "namespaced/data/v1/secrets.yaml": "{{ not yaml",
    "nodes/a/etc/manifests/etcd.yaml": yaml.safe_dump(pod_object("kube-system/etcd", None)),
    "logs/shop/web/c.log": "kind: Pod\n\0",
    "metadata.yaml": "bundleName: x\n",
    "version.json": '"1.2"',
}
FORMS = {
    "cluster-info dump": {"dump.txt": cluster_info(as_json)},
    "cluster-info dump from a terminal": {"dump.txt": cluster_info(as_json).replace("\n", "  \n")},
    "cluster-info dump -o yaml": {"dump.txt": cluster_info(yaml.safe_dump)},
    "cluster-info dump from PowerShell": {
        "dump.txt": cluster_info(as_json).replace("\n", "\r\n").encode("utf-16")
    },
    "cluster-info dump folder": {
        "d/nodes.json": as_json(typed("Node", NODES)),
        "d/shop/pods.json": as_json(typed("Pod", PODS[:1])),
        "d/shop/web/logs.txt": log("shop/web"),
        "d/data/pods.json.gz": gzip.compress(as_json(typed("Pod", PODS[1:])).encode()),
        "d/data/events.json": as_json(typed("Event", []) | {"items": None}),
    },
    "support bundle": {f"d/{name}": text for name, text in BUNDLE.items()},
    "bare items": {
        "d/nodes.json": as_json(bare(NODES)),
        "d/pods/shop.json": as_json(bare(PODS[:1])),
        "d/pods/jobs.json": as_json(bare(PODS[1:])),
        "d/pods-errors.json": '["forbidden"]',
    },
    "appended lists": {"d.yaml": yaml.safe_dump(mixed(*NODES)) + yaml.safe_dump(mixed(*PODS, *PODS))},
    "gzip": {"d.json.gz": gzip.compress(WHOLE.encode())},
    "several": {"pods.json": as_json(mixed(*PODS)), "nodes.yaml": yaml.safe_dump(mixed(*NODES))},
    "every page": {
        "1.json": as_json(typed("Pod", PODS[:1], **{"continue": "x", "remainingItemCount": 1})),
        "2.json": as_json(typed("Pod", PODS[1:])) + as_json(mixed(*NODES)),
    },
}


@pytest.fixture
def write(tmp_path):
    """Writes files, and gives a `--mock` for each that is at the top."""

    def write(contents):
        for name, content in contents.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [f"--mock={tmp_path / top}" for top in dict.fromkeys(name.split("/")[0] for name in contents)]

    return write


def drained(*mock):
    ran = nodeplan("whatif", "a", *mock, "-o", "json")
    assert ran.out, ran.err
    return ran.json["room"], ran.err


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_answer(write, form):
    room, said = drained(*write(FORMS[form]))
    assert (room, said.count(READ), "warning" in said) == ("no_room", 1, False), said


@pytest.mark.parametrize("packing", ["gztar", "tar", "zip"])
def test_an_archive_is_read_as_its_folder(write, tmp_path, packing):
    folder = drained(*write(FORMS["support bundle"]))
    archive = shutil.make_archive(str(tmp_path / "bundle"), packing, tmp_path / "d")
    assert drained("--mock", archive) == folder
    assert "poddisruptionbudgets" not in folder[1] and "deployments" in folder[1]


def test_standard_input():
    assert (
        nodeplan("whatif", "a", "--mock", "-", "-o", "json", stdin=WHOLE.encode()).json["room"] == "no_room"
    )


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({"d": as_json(mixed(*NODES))}, "holds no pods"),
        ({"d": as_json(typed("Node", NODES)) + as_json(typed("Pod", []))}, "holds no pods"),
        ({"d": as_json(mixed(*NODES)) + as_json(typed("Pod", PODS[:1], **{"continue": "x"}))}, "one page"),
        ({"d": as_json(typed("Node", NODES, **{"continue": "x"})) + as_json(mixed(*PODS))}, "one page"),
        (
            FORMS["cluster-info dump folder"] | {"d/x/pods.json": as_json(typed("Pod", PODS))[:300]},
            "x/pods.json",
        ),
        (FORMS["cluster-info dump folder"] | {"d/x/pods.json": ""}, "is empty"),
    ],
)
def test_room_is_unknown_without_all_the_pods(write, contents, cause):
    room, said = drained(*write(contents))
    assert room == "unknown" and cause in said and "unknown: pods" in said


def test_a_missing_kind_makes_unknown_only_the_pods_that_refer_to_it(write):
    volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]
    pods = [pod("shop/web", "a", "1"), pod("data/db", "a", "1", volumes=volumes)]
    other_claim = thing("v1", "PersistentVolumeClaim", "shop/other")
    for more in ([], [other_claim]):
        ran = nodeplan("whatif", "a", *write({"d": as_json(mixed(*NODES, *pods, *more))}), "-o", "json")
        verdicts = {each["workload"]: each["room"] for each in ran.json["room_details"]["workloads"]}
        assert verdicts == {"Deployment shop/web": "fits", "Deployment data/web": "unknown"}


def test_a_surge_is_previewed_though_the_dump_has_no_autoscaler(write):
    web = deployment_object("shop/web")
    dump = write({"d": as_json(mixed(*NODES, web, pod("shop/web", "a", "1")))})
    ran = nodeplan("drain", "a", "--surge", "--dry-run", *dump, "-o", "json")
    assert [each["refusal"] for each in ran.json["surges"]] == [None]


@pytest.mark.parametrize(("volumes", "room"), [(1, "fits"), (2, "unknown")])
def test_a_drivers_only_volume_needs_no_limit_to_be_known(write, volumes, room):
    csi = {"driver": "disk.example.com"}
    disks = [
        thing("v1", "PersistentVolume", f"d{number}", spec={"csi": csi | {"volumeHandle": f"d{number}"}})
        for number in range(volumes)
    ]
    user = pod("data/db", "a", "1", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}])
    objects = *NODES, *disks, claim_object("data/data", "d0"), user
    assert drained(*write({"d": as_json(mixed(*objects))}))[0] == room


def test_a_roll_of_nodes_alone_still_tells_of_etcd(write):
    members = [node_object(name, {"node-role.kubernetes.io/etcd": "true"}) for name in "ab"]
    dump = write({"d": as_json(mixed(*members))})
    ran = nodeplan("roll", "--all", "--dry-run", "--no-inventory", *dump, "-o", "json")
    assert [(each["workload"], each["effect"]) for each in ran.json["findings"]] == [
        ("ControlPlane kube-system/etcd", "interrupted"),
        ("Cluster", "unknown"),
    ]


def test_why_does_not_advise_creating_a_claim_that_was_only_left_out(write):
    waiting = pod("data/new", None, "1", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "x"}}])
    content = mixed(*NODES, *PODS, waiting)
    assert "create the claim" not in nodeplan("why", *write({"d": as_json(content)})).out
    whole = content | {"snapshot": {"version": 1, "kinds": "all"}}
    assert "create the claim" in nodeplan("why", *write({"d": as_json(whole)})).out


@pytest.mark.parametrize(
    ("objects", "warning"),
    [
        (PODS[:1], "pods are in shop"),
        (
            [*PODS, thing("apps/v1", "Deployment", "mail/mx", status={"readyReplicas": 2})],
            "1 namespace: mail",
        ),
        (
            [*PODS, thing("apps/v1", "DaemonSet", "shop/agent", status={"numberReady": 2})],
            "shop/agent (0 of 2)",
        ),
        ([*PODS, pod_object("shop/agent", "a", owner="DaemonSet/agent")], "no DaemonSet pod on b"),
        ([*PODS, pod("shop/far", "c")], "1 node that pods run on: c"),
    ],
)
def test_it_warns_of_what_is_evidently_missing(write, objects, warning):
    assert warning in nodeplan("nodes", *write({"d": as_json(mixed(*NODES, *objects))})).err


ROOMY = [*NODES, pod("shop/web", "a", "1"), pod("data/db", "b", "1")]
PROOFS = {
    "lacks the pods of 1 namespace": thing("apps/v1", "Deployment", "mail/mx", status={"readyReplicas": 2}),
    "lacks pods of 1 DaemonSet": thing("apps/v1", "DaemonSet", "shop/agent", status={"numberReady": 2}),
}


@pytest.mark.parametrize("cause", PROOFS)
@pytest.mark.parametrize(
    "question",
    [("whatif", "a"), ("whatif", "empty"), ("drain", "a", "--dry-run"), ("drain", "empty", "--dry-run")],
    ids=" ".join,
)
def test_nothing_fits_in_a_dump_that_shows_it_lacks_pods(write, tmp_path, cause, question):
    whole = [*ROOMY, sized("empty")]
    assert nodeplan(*question, *write({"d": as_json(mixed(*whole))}), "-o", "json").json["room"] == "fits"
    dump = write({"d": as_json(mixed(*whole, PROOFS[cause]))})
    nodeplan("snapshot", tmp_path / "saved.json", *dump)
    for source in (dump, ["--mock", tmp_path / "saved.json"]):
        answer = nodeplan(*question, *source, "-o", "json").json
        assert answer["room"] == "unknown" and cause in answer["room_details"]["unknown"][0]


@pytest.mark.parametrize(
    ("question", "safe"),
    [
        (("taint", "empty", "k=v:NoExecute", "--dry-run"), "Impact: No pod is hurt\n"),
        (("shrink", "--survive", "none"), "of 3 nodes can go"),
        (("whatif", "--scale", "deployment/shop/web=3", "-o", "json"), '"room": "fits"'),
    ],
    ids=["taint", "shrink", "scale"],
)
def test_no_answer_is_safe_in_a_dump_that_shows_it_lacks_pods(write, question, safe):
    cause = "lacks the pods of 1 namespace"
    whole = [*ROOMY, sized("empty"), deployment_object("shop/web")]
    no_limits = as_json(typed("ResourceQuota", [])) + as_json(typed("LimitRange", []))
    assert safe in nodeplan(*question, *write({"d": no_limits + as_json(mixed(*whole))})).out
    said = nodeplan(*question, *write({"d": no_limits + as_json(mixed(*whole, PROOFS[cause]))})).out
    assert safe not in said and cause in said


@pytest.mark.parametrize("cause", PROOFS)
def test_missing_pods_hide_no_shortage(write, cause):
    assert drained(*write({"d": as_json(mixed(*NODES, *PODS, PROOFS[cause]))}))[0] == "no_room"


def test_pods_in_one_namespace_are_no_proof_that_others_are_missing(write):
    room, said = drained(*write({"d": as_json(mixed(*NODES, pod("shop/web", "a", "1")))}))
    assert room == "fits" and "without -A" in said


def kube_system(uid):
    return as_json(
        thing("v1", "Namespace", "kube-system") | {"metadata": {"name": "kube-system", "uid": uid}}
    )


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({"d.gz": gzip.compress(WHOLE.encode())[:-30]}, "cannot be unpacked"),
        ({"d.tar.gz": WHOLE}, "cannot be unpacked"),
        ({"d.zip": WHOLE}, "cannot be unpacked"),
        ({"d.json": gzip.compress(WHOLE.encode())}, "name it .gz"),
        ({"d": WHOLE.replace('"Node"', '"node"', 1)}, "Did you mean 'Node'"),
        ({"d": WHOLE.replace('"Ready"', '"ready "', 1)}, "Write 'Ready'"),
        ({"d/readme.yaml": "a: b"}, "holds no Kubernetes object"),
        ({"d": cluster_info(as_json)[:-20]}, "cut short"),
        ({"d": WHOLE + '{\n"kind": ]'}, f"d:{WHOLE.count(chr(10)) + 2}: broken JSON"),
        ({"one": kube_system("1"), "two": kube_system("2")}, "two clusters"),
        ({"d": as_json(mixed() | {"snapshot": {"version": 2, "kinds": 7}})}, "needs a newer nodeplan"),
    ],
)
def test_a_bad_dump_names_its_cause(write, contents, cause):
    ran = nodeplan("nodes", *write(contents))
    assert ran.code == 2 and cause in ran.err and "unexpected" not in ran.err


def test_the_limit_counts_what_is_unpacked(write, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 100_000)
    half = gzip.compress(WHOLE.encode() + b" " * 60_000)
    assert drained(*write({"1.gz": half}))[0] == "no_room"
    assert "too large" in nodeplan("nodes", *write({"1.gz": half, "2.gz": half})).err
    write({"big.log": " " * 200_000})
    with tarfile.open(tmp_path / "d.tgz", "w:gz") as archive:
        archive.add(tmp_path / "big.log", "big.log")
    assert "too large" in nodeplan("nodes", "--mock", tmp_path / "d.tgz").err


def test_a_bundle_gives_every_kind_that_a_state_holds():
    assert {(each.group, each.kind) for each in KINDS if not KINDS[each].only} <= {
        (each.group, each.kind) for each in FROM_BUNDLES
    }


def test_of_the_config_maps_only_the_autoscalers_status_is_kept(write, tmp_path):
    status = thing(
        "v1", "ConfigMap", "kube-system/cluster-autoscaler-status", data={"status": "Initializing"}
    )
    other = thing("v1", "ConfigMap", "kube-system/other", data={"status": "hunter2"})
    bundle = FORMS["bare items"] | {"d/kube-system/configmaps.yaml": yaml.safe_dump(mixed(status, other))}
    for contents in (bundle, {"one.json": as_json(mixed(*NODES, status, other))}):
        saved = nodeplan("snapshot", "-", *write(contents)).out
        assert "Initializing" in saved and "hunter2" not in saved
