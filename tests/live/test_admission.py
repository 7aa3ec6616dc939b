"""What nodeplan knows of a pod's spec and of admission, against the API server."""

import asyncio
import random

import msgspec

from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.state import read_state
from nodeplan.kube.known_fields import unheard_of
from nodeplan.kube.needs import needs_of
from nodeplan.kube.pod_security import ENFORCE_LABEL, VERSION_LABEL, violations
from nodeplan.kube.pod_spec import PodSpec
from tests.support.control_plane import ApiFailure, ignoring
from tests.support.workloads import container

HARDENED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
OF_EITHER = [
    {"runAsNonRoot": False},
    {"runAsNonRoot": None},
    {"runAsUser": 0},
    {"seccompProfile": {"type": "Unconfined"}},
    {"seccompProfile": None},
    {"appArmorProfile": {"type": "Unconfined"}},
    {"seLinuxOptions": {"type": "spc_t"}},
    {"seLinuxOptions": {"level": "s0"}},
]
OF_CONTAINER = [
    {"privileged": True, "allowPrivilegeEscalation": None},
    {"allowPrivilegeEscalation": None},
    {"capabilities": None},
    *({"capabilities": {"drop": ["ALL"], "add": [name]}} for name in ("NET_BIND_SERVICE", "KILL", "NET_RAW")),
]
OF_POD = [
    {"sysctls": [{"name": name, "value": "1"}]} for name in ("net.ipv4.tcp_fin_timeout", "kernel.msgmax")
]
OF_SPEC = [
    *({name: True} for name in ("hostNetwork", "hostPID", "hostIPC")),
    {"volumes": [{"name": "v", "hostPath": {"path": "/x"}}]},
    {"volumes": [{"name": "v", "nfs": {"path": "/x", "server": "nfs.invalid"}}]},
    {"volumes": [{"name": "v"}, {"name": "w", "configMap": {"name": "x"}}]},
    {"initContainers": [container("setup")]},
]


def random_spec(dice):
    def some(choices):
        return dice.choice(choices) if dice.random() < 0.3 else {}

    shared = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}} | some(OF_EITHER + OF_POD)
    main = container() | {"securityContext": HARDENED | some(OF_EITHER + OF_CONTAINER)}
    # The server takes no sysctl of the network together with hostNetwork.
    return {"containers": [main], "securityContext": shared} | ({} if "sysctls" in shared else some(OF_SPEC))


def test_pod_security_refuses_what_nodeplan_says(cluster):
    dice, seen = random.Random(0), set()
    for level, minor in (("baseline", 32), ("restricted", 32), ("restricted", 21)):
        name, labels = f"{level}-{minor}", {ENFORCE_LABEL: level, VERSION_LABEL: f"v1.{minor}"}
        with ignoring(409):
            cluster.request("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        for spec in (random_spec(dice) for _ in range(80)):
            try:
                path = f"/api/v1/namespaces/{name}/pods?dryRun=All"
                cluster.request("POST", path, {"metadata": {"name": "trial"}, "spec": spec})
                refusal = ""
            except ApiFailure as failure:
                refusal = str(failure)
                assert "violates PodSecurity" in refusal
            broken = violations(needs_of(msgspec.convert(spec, PodSpec)).spec, level, minor)
            assert bool(broken) == bool(refusal), (name, spec, broken, refusal)
            seen.add((name, bool(refusal)))
    assert len(seen) == 6


def test_every_field_that_the_server_has_is_heard_of(cluster):
    schemas = cluster.request("GET", "/openapi/v3/api/v1")["components"]["schemas"]

    def filled(schema):
        schema = schema.get("allOf", [schema])[0]
        if "$ref" in schema:
            return filled(schemas[schema["$ref"].rpartition("/")[2]])
        if "items" in schema:
            return [filled(schema["items"])]
        return {name: filled(each) for name, each in schema.get("properties", {}).items()}

    spec = filled(schemas["io.k8s.api.core.v1.PodSpec"])
    spec["containers"][0]["novel"] = True
    assert unheard_of(spec) == ("spec.containers.novel",)


def test_a_user_with_no_role_learns_the_servers_version(cluster):
    async def read():
        async with LiveBackend.open(cluster.kubeconfig_for("nobody")) as backend:
            return await read_state(backend, {})

    served = cluster.request("GET", "/version")
    assert asyncio.run(read()).version == (int(served["major"]), int(served["minor"]))
