import json
from pathlib import Path

import pytest

from nodeplan.errors import InputError
from nodeplan.kube.object_files import parse_objects

POD = '{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "%s"}}'


def found(text, encoding="utf-8"):
    objects = parse_objects(text.encode(encoding), Path("file"))
    return [(each.content["kind"], each.content["metadata"]["name"], each.location.line) for each in objects]


def problems(text):
    with pytest.raises(InputError) as raised:
        found(text)
    return [(problem.location.line, problem.message) for problem in raised.value.problems]


def test_documents_and_lists_are_flattened_with_their_lines():
    text = f"""---
# nothing
---
kind: List
items:
- {POD % "a"}
- apiVersion: v1
  kind: NodeList
  items:
  - metadata: {{name: b}}
- {{kind: PodList, items: }}
---
{{apiVersion: example.com/v1, kind: AllowList, metadata: {{name: c}}}}
"""
    assert found(text) == [("Pod", "a", 6), ("Node", "b", 10), ("AllowList", "c", 13)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_stream_of_json_is_read_with_its_lines(encoding):
    text = f'{POD % "a"}{POD % "b"}\r\n{{"items": [\n\t{POD % "c"},\n{POD % "d"}], "kind": "List"}}'
    assert found(text, encoding) == [("Pod", "a", 1), ("Pod", "b", 1), ("Pod", "c", 3), ("Pod", "d", 4)]


def test_json_escapes_and_yaml_that_starts_like_json():
    assert found(POD % json.dumps("😀")[1:-1]) == [("Pod", "😀", 1)]
    assert found(f"{POD % 'a'}\n---\n{POD % 'b'}") == [("Pod", "a", 1), ("Pod", "b", 3)]


def test_all_faults_are_reported_at_once():
    text = """apiversion: v1
kind: Pod
metadata:
  name: 123
---
- a list
---
apiVersion: v1
kind: Pod
metadata: {generateName: a-}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data:
  yes: a
  on: b
"""
    assert [(line, message.split(". ")[-1]) for line, message in problems(text)] == [
        (1, "Is 'apiversion' meant to be 'apiVersion'?"),
        (4, "Put it in quotes."),
        (6, "Separate objects with '---'."),
        (10, "generateName cannot be applied: give the object a name."),
        (17, "Put them in quotes."),
    ]


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ('{"kind": "Pod"', "broken JSON"),
        ('{"a": {"b": 1, "b": 2}}', "'b' is set twice"),
        ('{"a": NaN}', "not finite"),
        ('{"a": ' + "9" * 5000 + "}", "not finite"),
        ('{"a": "\\ud83d"}', "surrogate"),
        ('{"a": ' + "[" * 200 + "]" * 200 + "}", "nested deeper"),
        ('{"a": ' + "[" * 200_000, "nested deeper"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_json_is_refused_with_its_line(rest, words):
    ((line, message),) = problems(f"{POD % 'a'}\n{rest}")
    assert line == 2
    assert words in message
