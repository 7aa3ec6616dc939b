import pytest

from nodeplan.addons.config_hash import config_hash
from nodeplan.addons.helm.values import Additions, Secrets, same_values
from tests.addons.helm.inventories import inventory, release

NOT_FARGATE = {"key": "eks.amazonaws.com/compute-type", "operator": "NotIn", "values": ["fargate"]}
TERMS = {"nodeSelectorTerms": [{"matchExpressions": [NOT_FARGATE]}]}
AFFINITY = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": TERMS}}
SPARE = {"key": "spare", "effect": "NoSchedule"}
KEY = "example.com/config-hash"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"exclude_fargate": True, "values": {"affinity": {}}}, {"affinity": {}}),
        ({"daemon_set": True}, {"affinity": AFFINITY}),
        ({"daemon_set": True, "exclude_fargate": False, "values": {"affinity": {}}}, {"affinity": {}}),
        ({"daemon_set": True, "affinity_path": "agent.affinity"}, {"agent": {"affinity": AFFINITY}}),
        ({"placement": "web"}, {"nodeSelector": {"example.com/tier": "web"}}),
        (
            {
                "placement": "web",
                "placement_path": "a.b",
                "values": {"a": {"b": {"nodeSelector": {"os": "x"}}}},
            },
            {"a": {"b": {"nodeSelector": {"example.com/tier": "web", "os": "x"}}}},
        ),
        (
            {"placement": "bare", "values": {"tolerations": [{"key": "a"}]}},
            {"tolerations": [{"key": "a"}, SPARE]},
        ),
        ({"placement": "bare", "values": {"tolerations": [SPARE]}}, {"tolerations": [SPARE]}),
        (
            {"restart_on_change": True, "values": {"podAnnotations": {"a": "b"}}},
            {"podAnnotations": {"a": "b", KEY: config_hash({"podAnnotations": {"a": "b"}})}},
        ),
        (
            {"restart_on_change": True, "restart_path": "commonAnnotations", "placement": "bare"},
            {"commonAnnotations": {KEY: config_hash({})}, "tolerations": [SPARE]},
        ),
    ],
)
def test_what_the_chart_is_given(tmp_path, fields, expected):
    read = inventory(tmp_path, release(**fields))
    declared = read.addons.releases[0]
    assert Additions.of(declared, read).added_to(declared.values) == expected
    assert read.addons.releases[0].values == fields.get("values", {})


def test_values_are_compared_as_helm_stores_them():
    assert same_values({"a": [1, 2**62 + 1], "b": None}, {"b": None, "a": [1.0, 2.0**62]})
    assert not any(same_values({"a": 1}, other) for other in ({"a": True}, {"a": "1"}, {"a": [1]}, {}))


@pytest.mark.parametrize(
    "holding",
    [
        *(
            lambda secret, key=key: {"db": {key: secret}}
            for key in (
                "password",
                "adminPassword",
                "API_TOKEN",
                "clientSecret",
                "tls.key",
                "key",
                "apiKey",
                "dsn",
            )
        ),
        lambda secret: {"credentials": {"cloud": [secret]}},
        lambda secret: {"env": [{"name": "DB_PASSWORD", "value": secret}]},
        lambda secret: {"url": f"postgres://app:{secret}@db/app"},
        lambda secret: {"config": f"[Global]\npassword = {secret}\n"},
        lambda secret: {"args": [f"--api-key={secret}"]},
        lambda secret: {"pem": f"-----BEGIN EC PRIVATE KEY-----\n{secret}\n"},
    ],
)
def test_a_diff_shows_that_a_secret_changed_and_no_more(holding):
    old, new = holding("hunter2"), holding("hunter3")
    secrets = Secrets(old, new)
    assert "(hidden, after)" in str(secrets.diff(old, new))
    assert "hunter" not in str([secrets.diff(old, new), secrets.diff(None, new), secrets.diff(old, {})])
    assert "hunter" not in secrets.scrubbed(f"bad values: {new} and {old}")


def test_what_only_names_a_secret_or_a_node_is_shown():
    values = {"existingSecret": "a", "secretName": "b", "topologyKey": "c", "secret": {"create": True}}
    values |= {"tolerations": [SPARE], "affinity": AFFINITY, "imagePullSecrets": [{"name": "d"}]}
    assert "hidden" not in str(Secrets(values).diff(None, values))
