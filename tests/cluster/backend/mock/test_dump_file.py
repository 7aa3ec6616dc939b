import codecs
import json

import pytest

from nodeplan.cluster.backend.dumps import files, lists
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.errors import InputError
from nodeplan.kube.resources import NODES
from tests.support.objects import node_object

NODE = "apiVersion: v1\nkind: Node\n"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "state"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return MockBackend.from_file(path)

    return load


@pytest.fixture(params=["small", "large"])
def either_reader(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(lists, "DUMP_BYTES", 0)


def dump(*items):
    """One item a line, from line 2."""
    return '{"apiVersion": "v1", "kind": "List", "items": [\n' + ",\n".join(map(json.dumps, items)) + "\n]}"


def problems(load, content):
    with pytest.raises(InputError) as raised:
        load(content)
    return [(problem.location.line, problem.message) for problem in raised.value.problems]


async def test_writes_stay_in_memory(load, tmp_path):
    content = NODE + "metadata: {name: a}\n"
    backend = load(content)
    uid = backend.read(NODES, "a")["metadata"]["uid"]
    await backend.patch(NODES, "a", {"metadata": {"labels": {"tier": "web"}}})
    assert (tmp_path / "state").read_text() == content
    again = MockBackend.from_file(tmp_path / "state", read_only=True)
    assert again.read(NODES, "a")["metadata"] == {"name": "a", "uid": uid, "resourceVersion": "1"}
    assert again.read_only


@pytest.mark.parametrize("start", [b"", codecs.BOM_UTF8])
def test_json_gives_the_objects_as_they_are(load, either_reader, start):
    node = node_object("a", {"tier": ""}, ["k=v:NoSchedule"], {"note": "é\n[bold]"})
    node["metadata"] |= {"uid": "u", "resourceVersion": "7"}
    assert load(start + dump(node).encode()).read(NODES, "a") == node


def test_a_null_is_an_absent_field_or_an_empty_label(load):
    node = load(NODE + "metadata:\n  name: a\n  labels: {spare: }\n  annotations:\nspec:\n").read(NODES, "a")
    assert node["metadata"]["labels"] == {"spare": ""}
    assert "spec" not in node


def test_all_faults_come_at_once_with_their_lines(load, either_reader):
    found = problems(
        load,
        dump(
            node_object("a"),
            node_object("a", {"other": "content"}),
            node_object("b", {"tier": 1}),
            node_object("c", {"tier": "two words"}),
            node_object("d", taints=[{"key": "k", "effect": "NoSchedul"}]),
            node_object("e") | {"kind": "node"},
        ),
    )
    expected = [
        "state:2, with other content",
        "in quotes",
        "'two words'",
        "Did you mean 'NoSchedule'",
        "Did you mean 'Node'",
    ]
    assert [line for line, _ in found] == [3, 4, 5, 6, 7]
    assert all(words in message for words, (_, message) in zip(expected, found, strict=True))


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("", 0, "holds no object"),
        ("# nothing\n", 0, "holds no object"),
        (dump(node_object("a\x1b[2J")), 2, 'Node "a\\x1b[2J"'),
        ("cluster: prod\n", 1, "is missing"),
        ('{"kind": "List",\n"items": [}', 2, "broken JSON"),
        (NODE + "metadata: {name: a}\nspec: {taints: k=v}\n", 1, "spec.taints: expected"),
        (dump(node_object("a", annotations={"k": "?"})).encode().replace(b"?", b"\xe9"), 2, "UTF-8"),
    ],
)
def test_a_bad_file_names_its_cause(load, either_reader, content, line, words):
    assert any(found == line and words in message for found, message in problems(load, content))


def test_an_empty_list_is_an_empty_cluster(load):
    assert load("apiVersion: v1\nitems: []\nkind: List\n").writes == []


def test_an_absent_file(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        MockBackend.from_file(tmp_path / "absent")


@pytest.mark.parametrize(("start", "size"), [(b"{", files.MOST_BYTES), (b"kind: ", lists.MOST_FILE_BYTES)])
def test_a_file_past_its_limit_is_refused(tmp_path, start, size):
    with (tmp_path / "state").open("wb") as sparse:
        sparse.write(start)
        sparse.truncate(size + 1)
    with pytest.raises(InputError, match="too large"):
        MockBackend.from_file(tmp_path / "state")


def test_only_a_json_list_may_pass_the_usual_limit(load, monkeypatch):
    monkeypatch.setattr(lists, "DUMP_BYTES", 0)
    monkeypatch.setattr(lists, "MOST_FILE_BYTES", 100)
    content = dump(node_object("a"))
    assert load(content).read(NODES, "a")
    assert "truncated" in problems(load, content[:-10])[0][1]
