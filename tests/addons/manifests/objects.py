"""Small manifests. Names are `namespace/name`, or a bare name."""

import json
import tempfile
from pathlib import Path

from nodeplan.addons.manifests.reading import parse_manifests
from nodeplan.addons.manifests.section import compare_manifests
from nodeplan.kube.kinds import BUILT_IN_KINDS
from nodeplan.steps import PartOptions
from tests.support.parts import PlannedPart
from tests.support.workloads import pod_spec

WAVE = "argocd.argoproj.io/sync-wave"
DEPENDS_ON = "config.kubernetes.io/depends-on"
_VERSIONS = {resource.kind: resource.api_version for resource in BUILT_IN_KINDS.values()}


def make(kind, full_name, annotations=None, **fields):
    namespace, _, name = full_name.rpartition("/")
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    metadata |= {"annotations": annotations} if annotations else {}
    return {"apiVersion": _VERSIONS.get(kind, "example.com/v1"), "kind": kind, "metadata": metadata, **fields}


def pod(name, annotations=None, **spec):
    return make("Pod", name, annotations, spec=pod_spec(**spec))


def workload(name, annotations=None, kind="Deployment", **spec):
    labels = {"app": name.rpartition("/")[2]}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(**spec)}
    return make(kind, name, annotations, spec={"selector": {"matchLabels": labels}, "template": template})


def service(name):
    return make(
        "Service", name, spec={"selector": {"app": name.rpartition("/")[2]}, "ports": [{"port": 443}]}
    )


def binding(name, role, account=None):
    group = "rbac.authorization.k8s.io"
    subjects = [{"kind": "ServiceAccount", "name": account}] if account else []
    return make(
        "RoleBinding", name, roleRef={"apiGroup": group, "kind": "Role", "name": role}, subjects=subjects
    )


def crd(kind="Widget", group="example.com", scope="Namespaced", spec=None):
    spec = spec or {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    plural = f"{kind.lower()}s"
    definition = {
        "group": group,
        "scope": scope,
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    return make("CustomResourceDefinition", f"{plural}.{group}", spec=definition)


def webhook(name, service, group="example.com", annotations=None, **more):
    """`service` is `namespace/name`. It intercepts every object of the group."""
    namespace, _, service_name = service.partition("/")
    rule = {"apiGroups": [group], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}
    hook = {
        "name": f"{name}.example.com",
        "clientConfig": {"service": {"namespace": namespace, "name": service_name}},
        "rules": [rule],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    return make("ValidatingWebhookConfiguration", name, annotations, webhooks=[hook | more])


def api_service(group, service):
    namespace, _, name = service.partition("/")
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100}
    spec |= {"service": {"namespace": namespace, "name": name}, "insecureSkipTLSVerify": True}
    return make("APIService", f"v1.{group}", spec=spec)


def manifests(*objects):
    """The first object is on line 1, the second on line 2."""
    return parse_manifests("\n".join(map(json.dumps, objects)).encode(), Path("set.json"))


def write_objects(file, *objects):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join(map(json.dumps, objects)))


async def plan(backend, *objects, **options):
    folder = tempfile.TemporaryDirectory()
    file = Path(folder.name, "set.json")
    write_objects(file, *objects)
    planned = await plan_paths(backend, [file], **options)
    planned.folder = folder  # A Secret is read again when it is applied.
    return planned


async def plan_paths(backend, paths, **options):
    compared = await compare_manifests(paths, backend, None, PartOptions(**options))
    return PlannedPart(compared.section, backend, PartOptions(**options), compared=compared)


async def results_of(section, dry_run=False, **more):
    """By subject, in the order in which they ended."""
    results = []
    await section.apply(dry_run=dry_run, on_result=results.append, **more)
    assert sorted(map(str, (result.step for result in results))) == sorted(map(str, section.steps))
    return {result.step.subject: result for result in results}


def states(results):
    return {subject: result.state.value for subject, result in results.items()}


async def apply_all(backend, *objects, **options):
    results = await results_of(await plan(backend, *objects, **options))
    assert [result for result in results.values() if result.state != "applied"] == []
    return list(results)


def changed_lines(step):
    return [line[0] + line[1:].strip() for line in step.diff if line[0] in "+-"]
