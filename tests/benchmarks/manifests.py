"""Applying manifests beside kubectl, and ordering them."""

import json
import os
import random
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from nodeplan.files.yaml_writer import dump_yaml_documents
from tests.benchmarks.processes import Home, interleave
from tests.benchmarks.results import Row, growth, seconds
from tests.manifests.objects import make, workload
from tests.support.control_plane import ControlPlane

_CORPUS_FILES = ("metallb-native.yaml", "ingress-nginx-kind.yaml")
_NO_SLOWER_FROM = 200
_NAMESPACE = make("Namespace", "bench")


def measure(folder, runs):
    rows = []
    for count in (200, 1000):
        objects = _applications(count)
        rows.append(_compare(folder, "Apply manifests", objects, objects, runs))
    if corpus := os.environ.get("NODEPLAN_CORPUS"):
        for name in _CORPUS_FILES:
            objects = list(filter(None, yaml.safe_load_all(Path(corpus, "manifests", name).read_text())))
            rows.append(_compare(folder, f"Apply `{name}`, shuffled", _shuffled(objects), objects, runs))
    return rows


def measure_ordering(home, runs):
    def order(count):
        file = home.write("objects.yaml", dump_yaml_documents(_shuffled(_applications(count))))
        run = home.nodeplan("order", file, "-o", "json")
        kinds = [each["kind"] for each in json.loads(run.output)["objects"]]
        assert (len(kinds), kinds[0], kinds[-1]) == (count, "Namespace", "Deployment")
        return run

    counts = 1000, 10_000
    timings = interleave(*((partial(order, count), runs) for count in counts))
    small, large = (
        Row("`order`", f"{count:,} objects", seconds(found), shows_growth=True)
        for count, found in zip(counts, timings, strict=True)
    )
    return growth([small], [large], counts[1] / counts[0])


def _compare(folder, work, our_objects, their_objects, runs):
    """kubectl needs the objects in a working order."""
    ours, theirs = interleave(
        (partial(_on_an_empty_server, folder, _our_apply, our_objects), runs),
        (partial(_on_an_empty_server, folder, _kubectl_apply, their_objects), runs),
    )
    count, peer = len(our_objects), "`kubectl apply --server-side`"
    target = 1 if count >= _NO_SLOWER_FROM else None
    return Row(work, f"{count:,} objects", seconds(ours), peer, seconds(theirs), target)


def _on_an_empty_server(folder, apply, objects):
    with TemporaryDirectory(dir=folder) as name, ControlPlane(Path(name, "server"), audit=False) as server:
        home = Home(Path(name, "home"), server.kubeconfig)
        file = home.write("objects.yaml", dump_yaml_documents(objects))
        # Not timed: it fills kubectl's discovery cache, and has the server build its OpenAPI document.
        home.kubectl("create", "--dry-run=server", "-f", home.write("warm.json", json.dumps(_NAMESPACE)))
        run = apply(home, file)
        _assert_stored(server, objects)
        return run


def _our_apply(home, file):
    inventory = home.write("cluster.yaml", f"cluster: bench\nmanifests: [{file.name}]\n")
    return home.nodeplan("apply", inventory, "--yes", "--no-wait")


def _kubectl_apply(home, file):
    return home.kubectl("apply", "--server-side", "-f", file)


def _assert_stored(server, objects):
    for version, kind in {(each["apiVersion"], each["kind"]) for each in objects}:
        root = f"/apis/{version}" if "/" in version else f"/api/{version}"
        plural = min(it["name"] for it in server.request("GET", root)["resources"] if it["kind"] == kind)
        stored = {it["metadata"]["name"] for it in server.request("GET", f"{root}/{plural}")["items"]}
        missing = {each["metadata"]["name"] for each in objects if each["kind"] == kind} - stored
        assert not missing, f"not stored: {kind} {missing}"


def _applications(count):
    """A Namespace, then Deployments that each have a ServiceAccount, a ConfigMap and a Role."""
    objects = [_NAMESPACE]
    for number in range(count // 4):
        name = f"app-{number}"
        volumes = [{"name": "settings", "configMap": {"name": name}}]
        objects += [
            make("ServiceAccount", f"bench/{name}"),
            make("ConfigMap", f"bench/{name}", data={"name": name}),
            make(
                "Role", f"bench/{name}", rules=[{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
            ),
            workload(f"bench/{name}", serviceAccountName=name, volumes=volumes),
        ]
    return objects[:count]


def _shuffled(objects):
    return random.Random(1).sample(objects, len(objects))
