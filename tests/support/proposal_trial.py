"""Asking about proposals, and then applying them under the real controllers and scheduler."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count

from nodeplan.addons.manifests.proposing import read_proposal, with_admission
from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.state import read_state
from nodeplan.scheduling.analysis.whatif import Answer, WhatIf
from tests.support.control_plane import ignoring
from tests.support.proposals import HOST, PRIORITY_CLASS, Site, site
from tests.support.trial_runner import run_each
from tests.support.waiting import wait_until
from tests.support.watched_pods import WatchedPods, is_terminating
from tests.support.workloads import create, path_of

_QUIET_SECONDS = 1.5
_PLURALS = ("replicasets", "statefulsets", "daemonsets")
_nudges = count()


@dataclass
class Trial:
    site: Site
    answer: Answer
    is_grown: bool
    """Whether the nodes that the answer names were added before the proposal was applied."""
    placed: dict
    finished: dict
    """Both are by workload. A rollout has finished if `kubectl rollout status` would end."""
    log: list


def run_batches(folder, batches):
    """Each seed makes two sites: one takes the proposal as it is, and one gets the advised nodes first."""
    flags = ("--controllers=resourcequota",)
    for _, trials in run_each(_run_batch, folder, batches, 1, controller_flags=flags, reuses=False):
        yield from trials


def _run_batch(cluster, seeds):
    sites = [site(seed, f"s{seed}{suffix}") for seed in seeds for suffix in ("", "-grown")]
    create(cluster, PRIORITY_CLASS)
    with WatchedPods(cluster, ()) as pods, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda each: _build(cluster, each), sites))
        _come_to_rest(cluster, pods)
        answers = asyncio.run(_ask(cluster, sites))
        cluster.disconnect()
        grown = [each.namespace.endswith("-grown") for each in sites]
        for each, answer, is_grown in zip(sites, answers, grown, strict=True):
            cluster.add_nodes(*(_added(each, answer) if is_grown else ()))
        _come_to_rest(cluster, pods)
        pods.begin(())
        list(pool.map(lambda each: _apply(cluster, each.proposed), sites))
        _come_to_rest(cluster, pods)
        return [
            Trial(each, answer, is_grown, *_observed(cluster, pods, each), pods.log[each.namespace])
            for each, answer, is_grown in zip(sites, answers, grown, strict=True)
        ]


def _build(cluster, wanted):
    create(cluster, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": wanted.namespace}})
    cluster.add_nodes(*wanted.nodes)
    _apply(cluster, wanted.running)


def _apply(cluster, objects):
    for content in objects:
        path = path_of(content)
        cluster.request("PATCH", f"{path}?fieldManager=team", content, "application/apply-patch+yaml")
        if content["kind"] == "ResourceQuota":
            wait_until(lambda path=path: cluster.request("GET", path)["status"].get("used"), "the quota", 60)
        if content["kind"] in ("ResourceQuota", "LimitRange"):
            # Admission reads both from a cache, of which nothing tells when it has them.
            time.sleep(0.5)


async def _ask(cluster, sites):
    async with LiveBackend.open(cluster.kubeconfig) as backend:
        state, answers = await read_state(backend), []
        for each in sites:
            proposal = await with_admission(backend, await read_proposal(backend, each.proposed))
            nodes = {node["metadata"]["name"]: state.nodes[node["metadata"]["name"]] for node in each.nodes}
            objects = {
                kind: {
                    key: item
                    for key, item in items.items()
                    if key.startswith(f"{each.namespace}/") or not kind.namespaced
                }
                for kind, items in state.objects.items()
            }
            answers.append(WhatIf(replace(state, nodes=nodes, objects=objects), proposal=proposal).proposed())
    return answers


def _added(wanted, answer):
    for more in answer.growth.add:
        for serial in range(more.count):
            node = deepcopy(next(node for node in wanted.nodes if node["metadata"]["name"] == more.like))
            node["metadata"]["name"] = node["metadata"]["labels"][HOST] = f"{more.like}-more{serial}"
            yield node


def _come_to_rest(cluster, pods):
    """A controller that was refused a pod backs off, so each is woken until that changes nothing."""

    def is_quiet_since(moment):
        assert pods.is_watching, "the watch or the kubelets stopped"
        return min(pods.quiet_seconds(), time.monotonic() - moment) >= _QUIET_SECONDS

    def is_at_rest():
        began = time.monotonic()
        wait_until(lambda: is_quiet_since(began), "the pods to rest", 300)
        changed, patch = pods.changed, {"metadata": {"annotations": {"nudge": str(next(_nudges))}}}
        for root, plural in (*(("/apis/apps/v1", each) for each in _PLURALS), ("/apis/batch/v1", "jobs")):
            for item in cluster.request("GET", f"{root}/{plural}")["items"]:
                metadata = item["metadata"]
                path = f"{root}/namespaces/{metadata['namespace']}/{plural}/{metadata['name']}"
                with ignoring(404):
                    cluster.request("PATCH", path, patch, "application/merge-patch+json")
        nudged = time.monotonic()
        wait_until(lambda: is_quiet_since(nudged), "the pods to rest", 300)
        listed = cluster.request("GET", "/api/v1/pods?fieldSelector=spec.nodeName=")["items"]
        return pods.changed == changed and all(pod["status"].get("conditions") for pod in listed)

    wait_until(is_at_rest, "the cluster to come to rest", 400)
    # The server closes the connections that were idle meanwhile.
    cluster.disconnect()


def _observed(cluster, pods, wanted):
    placed, finished = {}, {}
    for content in (each for each in wanted.proposed if "template" in each["spec"]):
        name, revision = (
            content["metadata"]["name"],
            content["spec"]["template"]["metadata"]["labels"]["revision"],
        )
        key = f"{content['kind']} {wanted.namespace}/{name}"
        placed[key] = sum(
            "nodeName" in pod["spec"]
            and not is_terminating(pod)
            and pod["metadata"]["labels"]["revision"] == revision
            for pod in pods.of((wanted.namespace, name))
        )
        finished[key] = _has_finished(cluster.request("GET", path_of(content)))
    return placed, finished


def _has_finished(content):
    spec, status = content["spec"], content["status"]
    wanted, counts = {
        "Deployment": (spec.get("replicas"), ("replicas", "updatedReplicas", "availableReplicas")),
        "StatefulSet": (spec.get("replicas"), ("updatedReplicas", "readyReplicas")),
        "DaemonSet": (status.get("desiredNumberScheduled"), ("updatedNumberScheduled", "numberAvailable")),
        "Job": (spec.get("parallelism"), ("ready",)),
    }[content["kind"]]
    return all(status.get(name, 0) == wanted for name in counts)
