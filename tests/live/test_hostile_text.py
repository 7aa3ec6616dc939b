"""Escapes and markup that a real cluster holds or sends are printed as text."""

import json

from tests.inventory.diff.inventories import RECORD
from tests.support.fault_proxy import answer
from tests.support.objects import node_object
from tests.support.workloads import create, pod_object

HOSTILE = "\x1b]0;title\x07\x1b[31m\x9b2J\r\x7f\u202e[bold red]x[/]"
SPELLED = r"\x1b]0;title\x07\x1b[31m\x9b2J\r\x7f\u202e[bold red]x[/]"


def test_no_command_lets_a_control_character_through(cluster, site, site_proxy, tmp_path):
    def shown(*arguments, code=0):
        ran = site.run(*arguments, code=code)
        assert (ran.out + ran.err).replace("\n", "").isprintable(), arguments
        return ran.out + ran.err

    cluster.add_nodes(
        node_object("a", annotations={"note": f"{HOSTILE}\n[+] forged"}),
        node_object("b", annotations={RECORD: json.dumps({"version": HOSTILE})}),
    )
    create(cluster, pod_object("web", "a", owner=f"{HOSTILE.replace('/', '')}/web"))
    site.declare({"a": {"annotations": {"note": "plain"}, "taints": ["t:NoExecute"]}}, cluster=f"c{HOSTILE}")
    consent = ["--yes", "--allow-disruption"]

    assert rf"(was {SPELLED}\n[+] forged)" in shown("plan", site.folder, code=1)
    assert json.loads(shown("plan", site.folder, "-o", "json", code=1))["changes"][1]["old"].startswith(
        HOSTILE
    )
    assert SPELLED in shown("validate", site.folder)
    shown("import", tmp_path / "imported")
    shown("drain", "a", "--dry-run", "--force", "--allow-disruption")
    assert SPELLED in shown("apply", site.folder, *consent)
    assert SPELLED in shown("history")
    shown("history", "-o", "json")

    site_proxy.on("PATCH", "", answer(422, HOSTILE), times=None)
    site.declare({"a": {}, "b": {}}, cluster=f"c{HOSTILE}")
    for command in (
        ["undo"],
        ["apply", site.folder],
        ["cordon", "a"],
        ["drain", "a", "--force", "--allow-disruption"],
    ):
        assert SPELLED in shown(*command, "--yes", code=2)
        shown(*command, "--yes", "-o", "json", code=2)
