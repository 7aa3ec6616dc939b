"""The table of built-in kinds against what the real server says of itself."""

from nodeplan.addons.manifests.tiers import holds_pod_spec
from nodeplan.kube.kinds import BUILT_IN_KINDS, POD_SPEC_PATHS, GroupKind
from nodeplan.kube.resources import Resource


def _prefixes(cluster):
    groups = cluster.request("GET", "/apis")["groups"]
    return ["/api/v1", *(f"/apis/{group['preferredVersion']['groupVersion']}" for group in groups)]


def test_the_table_has_every_stored_kind_that_is_served(cluster):
    served = {
        Resource(listing["groupVersion"], each["kind"], each["name"], each["namespaced"])
        for listing in (cluster.request("GET", prefix) for prefix in _prefixes(cluster))
        for each in listing["resources"]
        if "list" in each["verbs"]
    }
    # Beta APIs are off by default.
    assert served == {resource for resource in BUILT_IN_KINDS.values() if "beta" not in resource.api_version}


def test_the_table_knows_which_kinds_hold_a_pod_spec_and_where(cluster):
    holders = set()
    for prefix in _prefixes(cluster):
        schemas = cluster.request("GET", f"/openapi/v3{prefix}")["components"]["schemas"]
        for schema in schemas.values():
            described = schema.get("x-kubernetes-group-version-kind", [{}])[0]
            kind = GroupKind(described.get("group"), described.get("kind"))
            if kind in BUILT_IN_KINDS and holds_pod_spec(schema, schemas):
                holders.add(kind)
                for field in POD_SPEC_PATHS[kind]:
                    schema = schemas[schema["properties"][field]["allOf"][0]["$ref"].rpartition("/")[2]]
                assert schema is schemas["io.k8s.api.core.v1.PodSpec"]
    assert holders == set(POD_SPEC_PATHS)
