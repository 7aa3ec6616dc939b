"""Every refusal, default and warning that needs no helm, AWS or cluster."""

import pytest

from nodeplan.addons.subnets.tags import wanted_tags
from nodeplan.errors import InputError
from tests.addons.helm.inventories import from_text, inventory, refusals, release

REQUIRED = ("name", "chart", "version", "repository")
RANGES = [
    "1.x",
    "1.2",
    "1",
    "*",
    "!=1.0.0",
    "1.0.0 - 2.0.0",
    "1.0.0 || 2.0.0",
    " ^1.2.3",
    " 1.2.3",
    "1.2.3\n",
]
FLOW = "cluster: a\nreleases: [{name: a, chart: a, version: 1.2.3, repository: 'oci://a', namespace: a, %s}]"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        *(({name: None}, f"{name!r} is required") for name in REQUIRED),
        *(
            ({name: " "}, f"{name} is blank")
            for name in ("name", "chart", "version", "repository", "namespace")
        ),
        ({"chart": "--post-renderer=x"}, "not a chart's name"),
        ({"chart": "../local"}, "not a chart's name"),
        ({"version": ["1.2.3"]}, "version: expected text"),
        ({"version": 1.2}, "MAJOR.MINOR.PATCH"),
        ({"version": "latest"}, "'latest' would change"),
        *(({"version": f"{sign}1.2.3"}, "is a range") for sign in "^~><="),
        *(({"version": text}, "MAJOR.MINOR.PATCH") for text in (*RANGES, "01.2.3", "1.2.3-", "1.2.x")),
        *(
            ({"repository": text}, "must start with https:// or oci://")
            for text in ("http://a", "file:///a", "bitnami", "HTTPS://a", " https://a")
        ),
        ({"repository": "https://"}, "needs a host"),
        ({"repository": "https://me:hunter2@a"}, "holds a credential"),
        *(
            ({"daemon_set": True, "values": {"affinity": it}}, "exclude_fargate: false")
            for it in ({}, None, {"a": 1})
        ),
        ({"daemon_set": True, "affinity_path": "a.b", "values": {"a": {"b": {}}}}, "by hand"),
        *(({"release_name": text}, "release_name is blank") for text in ("", " ")),
        *(
            ({"release_name": it}, "not a valid release name")
            for it in ("A", "a_b", "-a", "a-", "a..b", "a" * 54)
        ),
        ({"name": "My App"}, "not a valid release name"),
        ({"namespace": None}, "needs a namespace or a namespace_selector"),
        ({"namespace": "a.b"}, "not a valid namespace"),
        ({"namespace_selector": {"a": "b"}}, "not both"),
        ({"namespace": None, "namespace_selector": {}}, "would match every namespace"),
        ({"namespace": None, "namespace_selector": {"a": "b,c=d"}}, "not a valid label"),
        ({"chart_class": "linkerd"}, "expected 'default' or 'istio'"),
        *(({"wait_timeout_ms": number}, "greater than 0") for number in (0, -1)),
        ({"wait_timeout_ms": "5m"}, "expected a whole number"),
        ({"placement": "gpus"}, "Did you mean 'gpu'?"),
        ({"placement": "gpu", "placement_path": "a..b"}, "not a path"),
        ({"placement": "gpu", "values": {"tolerations": {}}}, "values.tolerations must be a list"),
        ({"placement": "gpu", "placement_path": "a.b", "values": {"a": 1}}, "values.a must be a mapping"),
        ({"restart_on_change": True, "values": {"podAnnotations": []}}, "must be a mapping"),
        ({"placement_path": "operator"}, "does nothing without placement"),
        ({"values": ["a"]}, "values: expected a mapping"),
        ({"releaseName": "a"}, "Did you mean 'release_name'?"),
    ],
)
def test_a_release_is_refused(tmp_path, fields, message):
    [refusal] = refusals(tmp_path, release(**fields))
    assert message in refusal
    assert "hunter2" not in refusal


def test_all_faults_come_at_once_and_in_order(tmp_path):
    entry = (
        "{release_name: '', values: {affinity: }, daemon_set: true, repository: a, version: latest, chart: ''"
    )
    with pytest.raises(InputError) as raised:
        from_text(tmp_path, f"cluster: a\nreleases:\n  - {entry}, name: a, namespace: a}}\n")
    first_words = [problem.message.split()[0] for problem in raised.value.problems]
    assert first_words == ["chart", "version", "repository", "values", "release_name"]


def test_a_fault_is_on_its_own_line(tmp_path):
    text = """cluster: a
releases:
  - name: a
    chart: a
    version: ^1.0.0
    repository: oci://a
    namespace: a
    daemon_set: yes
    values:
      limit: .inf
      affinity:
      on: 1
      yes: 2
    release_name:
subnets:
  cluster_name: a
  ownership: mine
  public: [subnet-a]
"""
    with pytest.raises(InputError) as raised:
        from_text(tmp_path, text)
    assert [problem.location.line for problem in raised.value.problems] == [5, 10, 11, 13, 14, 17]


@pytest.mark.parametrize("where", [{}, {"namespace": None, "namespace_selector": {"a": "b"}}])
def test_a_release_is_declared_once_in_a_namespace(tmp_path, where):
    [refusal] = refusals(tmp_path, release(**where), release(name="other", release_name="app", **where))
    assert "already declared" in refusal


@pytest.mark.parametrize("version", ["0.0.0", "v1.2.3", "1.2.3-rc.1", "1.2.3+up.01", "1.2.3-0a+b"])
def test_an_exact_version_is_kept_as_written(tmp_path, version):
    assert inventory(tmp_path, release(version=version)).addons.releases[0].version == version


def test_defaults(tmp_path):
    plain, named = inventory(
        tmp_path, release(), release(name="My App", release_name="a." + "b" * 51)
    ).addons.releases
    assert (plain.release_name, plain.values, plain.affinity_path, plain.restart_path) == ("app", {}, (), ())
    assert len(named.release_name) == 53


@pytest.mark.parametrize(
    ("fields", "milliseconds", "seconds"),
    [
        ({}, 300_000, 300),
        ({"chart_class": "istio"}, 480_000, 480),
        ({"chart_class": "istio", "wait_timeout_ms": 1001}, 1001, 2),
        ({"wait_timeout_ms": 1}, 1, 1),
    ],
)
def test_timeouts(tmp_path, fields, milliseconds, seconds):
    [read] = inventory(tmp_path, release(**fields)).addons.releases
    assert (read.wait_timeout_ms, read.wait_seconds) == (milliseconds, seconds)


def test_values_mean_what_they_mean_to_helm(tmp_path):
    [read] = from_text(
        tmp_path, FLOW % "values: {a: 1.10, b: '1.10', c: no, d: 010, e: , f: 1e3}"
    ).addons.releases
    assert read.values == {"a": 1.1, "b": "1.10", "c": False, "d": 8, "e": None, "f": 1000}


@pytest.mark.parametrize(
    ("table", "warnings"),
    [
        ({}, ["app 1.2.3 is not in tested_versions."]),
        ({"other": ["1.2.3"]}, ["app 1.2.3 is not in tested_versions."]),
        ({"app": ["v1.2.3", "1.0.0"]}, ["app 1.2.3 is not in tested_versions, which lists v1.2.3, 1.0.0."]),
        ({"app": ["1.0.0", "1.2.3"]}, []),
    ],
)
def test_tested_versions(tmp_path, table, warnings):
    assert [it.message for it in inventory(tmp_path, release(), tested_versions=table).warnings] == warnings


def test_a_profile_that_a_built_in_placement_hides_is_pointed_out(tmp_path):
    read = inventory(tmp_path, release(placement="bootstrap"), profiles={"bootstrap": {}})
    assert "is the built-in one" in read.warnings[-1].message


def subnets(**fields):
    return {"cluster_name": "prod", "ownership": "shared"} | fields


@pytest.mark.parametrize(
    ("entry", "messages"),
    [
        ({}, ["'cluster_name' is required", "'ownership' is required", "needs a list"]),
        (subnets(cluster_name=" ", public=[]), ["cluster_name is blank"]),
        (subnets(ownership="Shared", public=[]), ["expected 'shared' or 'owned'"]),
        (subnets(public=None), ["needs a list"]),
        (subnets(public="subnet-1"), ["expected a list"]),
        (subnets(public=[""]), ["id is blank"]),
        (subnets(public=["sg-0a1", "subnet-*"]), ["'sg-0a1' is not a subnet's id", "'subnet-*' is not"]),
        (subnets(cluster_name="c" * 107, public=[]), ["The most is 106"]),
        (subnets(public=[], privat=[]), ["Did you mean 'private'?"]),
        (["a"], ["expected a mapping"]),
    ],
)
def test_subnets_are_refused(tmp_path, entry, messages):
    for message, refusal in zip(messages, refusals(tmp_path, subnets=entry), strict=True):
        assert message in refusal


@pytest.mark.parametrize(
    ("lists", "messages"),
    [
        ({"public": []}, ["discovery will find no subnets"]),
        (
            {"public": ["subnet-a", "subnet-a"], "private": ["subnet-b", "subnet-c"]},
            ["public has a single subnet"],
        ),
        (
            {"public": ["subnet-a", "subnet-b"], "private": ["subnet-b", "subnet-c"]},
            ["b is both public and private"],
        ),
        ({"private": ["subnet-0a1", "subnet-c"]}, []),
    ],
)
def test_subnets_give_warnings(tmp_path, lists, messages):
    for message, warning in zip(
        messages, inventory(tmp_path, subnets=subnets(**lists)).warnings, strict=True
    ):
        assert message in warning.message


def test_tags_come_public_first_in_input_order_and_role_first(tmp_path):
    read = inventory(
        tmp_path,
        subnets=subnets(private=["subnet-c", "subnet-b"], public=["subnet-b", "subnet-a", "subnet-b"]),
    )
    elb, internal = ("kubernetes.io/role/elb", "1"), ("kubernetes.io/role/internal-elb", "1")
    ours = "kubernetes.io/cluster/prod", "shared"
    assert wanted_tags(read.addons.subnets) == [
        ("subnet-b", *elb), ("subnet-b", *ours), ("subnet-a", *elb), ("subnet-a", *ours),
        ("subnet-c", *internal), ("subnet-c", *ours), ("subnet-b", *internal),
    ]  # fmt: skip
