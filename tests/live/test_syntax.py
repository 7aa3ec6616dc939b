"""Our checks of keys, values and selectors, held against the real API server's."""

from urllib.parse import quote

from nodeplan.kube.node import Field
from nodeplan.kube.syntax import check_entry
from tests.kube.test_selectors import LABELS, MATCHING, OTHERS
from tests.support.control_plane import ApiFailure
from tests.support.objects import node_object

WORDS = ["", "a", "A", "0", "a-b_c.d", "-a", "a-", "_a", "a.", "a b", "a\n", "é", "a+b", "a" * 63, "a" * 64]
PREFIXES = ["", "a", "a.b-c", "A.b", "a_b", "a..b", "-a", "a/b", "a" * 64, "a" * 253, "a" * 254, "\u212a"]
KEYS = [*WORDS, *(f"a.com/{word}" for word in WORDS), *(f"{prefix}/a" for prefix in PREFIXES)]
PAIRS = [*((key, "v") for key in KEYS), *(("k", value) for value in WORDS)]
# The server lower-cases an annotation's key first, which turns the Kelvin sign into a k.
STRICTER = [(Field.ANNOTATION, "\u212a/a", "v", False)]


def succeeds(error, function, *arguments):
    try:
        function(*arguments)
    except error:
        return False
    return True


def test_we_accept_the_keys_and_values_that_the_server_accepts(cluster):
    differences = []
    for key, value in PAIRS:
        holders = {
            Field.LABEL: (key, {"labels": {key: value}}),
            Field.ANNOTATION: (key, {"annotations": {key: value}}),
            Field.TAINT: (
                f"{key}:NoSchedule",
                {"taints": [{"key": key, "value": value, "effect": "NoSchedule"}]},
            ),
        }
        for field, (identity, fields) in holders.items():
            node = node_object("n", **fields)
            ours = succeeds(ValueError, check_entry, field, identity, value)
            if ours != succeeds(ApiFailure, cluster.request, "POST", "/api/v1/nodes?dryRun=All", node):
                differences.append((field, key, value, ours))
    assert differences == STRICTER


def test_the_server_selects_as_we_do(cluster):
    cluster.add_nodes(node_object("n", LABELS))
    selecting = [
        text
        for text in [*MATCHING, *OTHERS]
        if cluster.request("GET", f"/api/v1/nodes?labelSelector={quote(text)}")["items"]
    ]
    assert selecting == MATCHING
