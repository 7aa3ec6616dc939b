import json

from tests.addons.manifests.objects import crd, make
from tests.support.commands import nodeplan

SET = "".join(map(json.dumps, [make("Widget", "shop/a"), make("Secret", "b\x1b[2J"), crd()])).encode()


def test_text_gives_the_reason_for_every_position_and_warns_on_stderr():
    ran = nodeplan("order", "-", stdin=SET)
    assert ran.out.splitlines() == [
        "Stage 1, tier 10",
        "  CustomResourceDefinition widgets.example.com (it defines a kind)",
        "Stage 2, tier 50",
        "  Secret b\\x1b[2J (it is namespaced and runs no pods)",
        "  Widget shop/a (it is namespaced and runs no pods)",
        "      after CustomResourceDefinition widgets.example.com "
        "(is of the kind that it defines; waits until established)",
    ]
    assert (ran.code, ran.err) == (
        0,
        "warning: Namespace shop is needed by Widget shop/a, but is not among the manifests.\n",
    )


def test_json_by_name(tmp_path):
    (tmp_path / "set.json").write_bytes(SET)
    objects = nodeplan("order", tmp_path, "--by", "name", "-o", "json").json["objects"]
    assert [(each["tier"], each["after"]) for each in objects] == [(50, []), (10, []), (50, [])]


def test_bad_input_prints_no_order():
    ran = nodeplan("order", "-", stdin=SET + SET)
    assert (ran.code, ran.out) == (2, "")
    assert "<stdin>:1: Widget shop/a is already defined" in ran.err
