"""Keys and values as people type them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodeplan.inventory.load import load_inventory
from nodeplan.kube.node import Field
from tests.inventory.formats.resolved import values_of


@pytest.mark.parametrize(
    ("prefix", "typed", "key"),
    [
        (None, "rack", "kustodian.io/rack"),
        ("example.com", "rack", "example.com/rack"),
        ("example.com", "nvidia.com/gpu", "nvidia.com/gpu"),
        ("example.com", "/disktype", "disktype"),
        ('""', "disktype", "disktype"),
        ('""', "/disktype", "disktype"),
        ("example.com", "1.10", "example.com/1.10"),
        ("example.com", "null", "example.com/null"),
    ],
)
def test_a_label_key_gets_the_prefix_unless_it_has_a_slash(load, prefix, typed, key):
    head = f"label_prefix: {prefix}\n" if prefix else ""
    assert values_of(load(f"{head}nodes: [{{name: a, labels: {{{typed}: x}}}}]"), "a") == {key: "x"}


def test_taint_and_annotation_keys_are_never_prefixed(load):
    inventory = load("nodes: [{name: a, taints: ['gpu:NoSchedule'], annotations: {owner: ml}}]")
    assert values_of(inventory, "a", Field.TAINT) == {"gpu:NoSchedule": ""}
    assert values_of(inventory, "a", Field.ANNOTATION) == {"owner": "ml"}


AS_TYPED = ["1.10", "0123", "no", "Yes", "2024-01-02", "1e3", "0x1F", "1_000", "null", "true"]


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        *zip(AS_TYPED, AS_TYPED, strict=True),
        ("True", "true"),
        ("FALSE", "false"),
        ('"True"', "True"),
        ('""', ""),
        ("", ""),
    ],
)
def test_a_value_is_text_as_typed(load, typed, value):
    inventory = load(f"""
        nodes:
          - labels:
              /x: {typed}
            annotations:
              x: {typed}
            taints:
              - key: x
                value: {typed}
                effect: NoSchedule
            name: a
    """)
    assert [list(values_of(inventory, "a", field).values()) for field in Field] == [[value]] * 3


def test_both_spellings_of_a_taint_and_one_key_with_two_effects(load):
    inventory = load("""
        nodes:
          - name: a
            taints:
              - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
              - nvidia.com/gpu=gone:NoExecute
              - spot:PreferNoSchedule
    """)
    assert values_of(inventory, "a", Field.TAINT) == {
        "nvidia.com/gpu:NoSchedule": "present",
        "nvidia.com/gpu:NoExecute": "gone",
        "spot:PreferNoSchedule": "",
    }


def test_anchors_and_merge_keys_work_and_keep_the_line_of_the_value(load):
    inventory = load("""
        label_prefix: ""
        profiles:
          web:
            labels: &common
              team: shop
              tier: web
        nodes:
          - name: a
            labels:
              <<: *common
              tier: batch
    """)
    labels = inventory.resolve("a").values[Field.LABEL]
    assert {key: (each.value, each.source.location.line) for key, each in labels.items()} == {
        "team": ("shop", 6),
        "tier": ("batch", 12),
    }


def test_empty_documents_and_sections_are_as_if_left_out(write):
    file = write(
        "cluster.yaml",
        """
        ---
        # Nothing here
        ---
        cluster: prod
        ssh:
        profiles:
        pools: ~
        include:
        nodes:
          - labels:
            taints:
            annotations: null
            name: a
        ---
        nodes: [{name: b}]
        ---
        """,
    )
    inventory = load_inventory(file)
    assert (list(inventory.nodes), inventory.warnings) == (["a", "b"], ())
    assert values_of(inventory, "a") == {}


CLEAN = "cluster: prod\nnodes:\n  - name: a\n    annotations:\n      owner: Zoë\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "  \n").encode(),
        CLEAN.rstrip().encode(),
    ],
    ids=["bom", "utf-16", "crlf", "trailing spaces", "no last newline"],
)
def test_how_an_editor_saved_it_changes_nothing(tmp_path, saved):
    (tmp_path / "cluster.yaml").write_bytes(saved)
    owner = load_inventory().resolve("a").values[Field.ANNOTATION]["owner"]
    assert (owner.value, str(owner.source.location)) == ("Zoë", "cluster.yaml:5")


@given(value=st.from_regex(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,8}[A-Za-z0-9])?", fullmatch=True))
def test_quotes_matter_only_to_true_and_false(tmp_path_factory, value):
    file = tmp_path_factory.getbasetemp() / "quotes.yaml"
    file.write_text(
        f"cluster: c\nnodes: [{{name: a, labels: {{/plain: {value}, /quoted: {json.dumps(value)}}}}}]"
    )
    plain = value.lower() if value in ("True", "TRUE", "False", "FALSE") else value
    assert values_of(load_inventory(file), "a") == {"plain": plain, "quoted": value}
