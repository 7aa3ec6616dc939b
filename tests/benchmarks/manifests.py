"""Applying manifests beside kubectl, and ordering them."""

import itertools
import json
import os
import random
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from nodeplan.files.yaml_writer import dump_yaml_documents
from tests.addons.manifests.objects import make, workload
from tests.benchmarks.groups import On, group
from tests.benchmarks.processes import Home, interleave, ours
from tests.benchmarks.results import Row, growth, seconds
from tests.support.control_plane import ControlPlane

_CORPUS_FILES = ("metallb-native.yaml", "ingress-nginx-kind.yaml")
_NO_SLOWER_FROM = 200
_NAMESPACE = make("Namespace", "bench")


@group("manifests", On.NO_FLEET)
def measure(bench, runs):
    namespaces = (f"bench-{number}" for number in itertools.count())
    with _empty_server(bench.folder) as (server, home):

        def in_a_new_namespace(apply, count):
            return _applied(server, home, apply, _applications(count, next(namespaces)))

        rows = []
        for count in (bench.scaled(200), bench.scaled(1000)):
            timings = interleave(
                ours(partial(in_a_new_namespace, _our_apply, count), runs),
                (partial(in_a_new_namespace, _kubectl_apply, count), runs),
            )
            rows.append(_row("Apply manifests", count, *timings))
    if corpus := os.environ.get("NODEPLAN_CORPUS"):
        for name in _CORPUS_FILES:
            objects = list(filter(None, yaml.safe_load_all(Path(corpus, "manifests", name).read_text())))
            # kubectl needs the objects in a working order.
            timings = interleave(
                ours(partial(_on_an_empty_server, bench.folder, _our_apply, _shuffled(objects)), 1),
                (partial(_on_an_empty_server, bench.folder, _kubectl_apply, objects), 1),
            )
            rows.append(_row(f"Apply `{name}`, shuffled", len(objects), *timings))
    return rows


@group("ordering", On.NO_FLEET)
def measure_ordering(bench, runs):
    home = Home(bench.folder)

    def order(count):
        file = home.write("objects.yaml", dump_yaml_documents(_shuffled(_applications(count))))
        run = home.nodeplan("order", file, "-o", "json")
        kinds = [each["kind"] for each in json.loads(run.output)["objects"]]
        assert (len(kinds), kinds[0], kinds[-1]) == (count, "Namespace", "Deployment")
        return run

    counts = [factor * bench.scaled(250) for factor in (4, 40)]
    timings = interleave(*(ours(partial(order, count), runs) for count in counts))
    small, large = (
        Row("`order`", f"{count:,} objects", seconds(found), shows_growth=True)
        for count, found in zip(counts, timings, strict=True)
    )
    return growth([small], [large], counts[1] / counts[0])


def _row(work, count, applies, theirs):
    target = 1 if count >= _NO_SLOWER_FROM else None
    return Row(
        work, f"{count:,} objects", seconds(applies), "`kubectl apply --server-side`", seconds(theirs), target
    )


@contextmanager
def _empty_server(folder):
    with TemporaryDirectory(dir=folder) as name, ControlPlane(Path(name, "server"), audit=False) as server:
        home = Home(Path(name, "home"), server.kubeconfig)
        # Not timed: it fills kubectl's discovery cache, and has the server build its OpenAPI document.
        home.kubectl("create", "--dry-run=server", "-f", home.write("warm.json", json.dumps(_NAMESPACE)))
        yield server, home


def _on_an_empty_server(folder, apply, objects):
    with _empty_server(folder) as (server, home):
        return _applied(server, home, apply, objects)


def _applied(server, home, apply, objects):
    run = apply(home, home.write("objects.yaml", dump_yaml_documents(objects)))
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
        stored = set(map(_place, server.request("GET", f"{root}/{plural}")["items"]))
        missing = {_place(each) for each in objects if each["kind"] == kind} - stored
        assert not missing, f"not stored: {kind} {missing}"


def _place(content):
    return content["metadata"].get("namespace"), content["metadata"]["name"]


def _applications(count, namespace="bench"):
    """A Namespace, then Deployments that each have a ServiceAccount, a ConfigMap and a Role."""
    objects = [make("Namespace", namespace)]
    for number in range(count // 4):
        name = f"app-{number}"
        volumes = [{"name": "settings", "configMap": {"name": name}}]
        objects += [
            make("ServiceAccount", f"{namespace}/{name}"),
            make("ConfigMap", f"{namespace}/{name}", data={"name": name}),
            make(
                "Role",
                f"{namespace}/{name}",
                rules=[{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}],
            ),
            workload(f"{namespace}/{name}", serviceAccountName=name, volumes=volumes),
        ]
    return objects[:count]


def _shuffled(objects):
    return random.Random(1).sample(objects, len(objects))
