import stat
import subprocess
import sys

import pytest
import yaml

from tests.addons.eksa.as_data import as_data, documents
from tests.addons.eksa.clusters import MIRROR, PRISM, REGISTRY, SAMPLE, write_cluster
from tests.support.commands import nodeplan


@pytest.fixture(autouse=True)
def no_credentials(monkeypatch):
    for name in (*PRISM, *REGISTRY):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def credentials(monkeypatch, no_credentials):
    for name, value in (PRISM | REGISTRY).items():
        monkeypatch.setenv(name, value)


def test_values_go_to_stdout_and_warnings_to_stderr(tmp_path):
    path = write_cluster(tmp_path, {"vm.osFamily": "bottlerocket"})
    versions = (tmp_path / "versions.yaml").rename(tmp_path / "other.yaml")
    arguments = ("eksa", "values", path, "--versions", versions, "--control-plane-template", "lab-2")
    ran = nodeplan(*arguments)
    values = yaml.safe_load(ran.out)
    assert (ran.code, values["clusterName"], values["controlPlaneTemplateName"]) == (0, "lab", "lab-2")
    assert ran.err.startswith("warning: ") and "osFamily" in ran.err
    assert nodeplan(*arguments, "-o", "json").json == values


@pytest.mark.parametrize(("flags", "version"), [((), "v1beta2"), (("--capi", "v1beta1"), "v1beta1")])
def test_the_sample_renders_without_credentials(flags, version):
    ran = nodeplan("eksa", "render", SAMPLE, *flags)
    objects = documents(ran.out)
    assert (ran.code, objects[1]["apiVersion"]) == (0, f"cluster.x-k8s.io/{version}")
    assert ran.err == "Credentials are masked. --show-secrets fills them in.\n"
    assert as_data(nodeplan("eksa", "render", SAMPLE, *flags, "-o", "json").json["items"]) == objects


@pytest.mark.parametrize("command", ["values", "render"])
def test_secrets_show_only_on_request(tmp_path, credentials, command):
    arguments = (
        "eksa",
        command,
        write_cluster(tmp_path, MIRROR | {"mirror.authenticate": True}),
        "--capi=v1beta1",
    )
    hidden, shown = nodeplan(*arguments), nodeplan(*arguments, "--show-secrets")
    for secret in (PRISM | REGISTRY).values():
        assert secret not in hidden.out + hidden.err
        assert secret in shown.out


@pytest.mark.parametrize(
    ("edits", "flags", "variable"),
    [
        ({}, ["--show-secrets"], "EKSA_NUTANIX_USERNAME"),
        (MIRROR | {"mirror.authenticate": True}, [], "REGISTRY_USERNAME"),
    ],
)
def test_a_missing_credential_is_named(tmp_path, edits, flags, variable):
    ran = nodeplan("eksa", "render", write_cluster(tmp_path, edits), *flags)
    assert (ran.code, ran.out) == (2, "")
    assert variable in ran.err


def test_a_saved_file_is_private_and_never_an_input(tmp_path, credentials):
    path, saved = write_cluster(tmp_path), tmp_path / "out.yaml"
    saved.touch(0o644)
    ran = nodeplan("eksa", "render", path, "--show-secrets", "--save", saved)
    assert (ran.code, ran.out, stat.S_IMODE(saved.stat().st_mode)) == (0, "", 0o600)
    assert "prism-secret" in saved.read_text()

    before = path.read_bytes()
    for target in (path, tmp_path / "versions.yaml", tmp_path):
        assert "Write to another file" in nodeplan("eksa", "render", path, "--save", target).err
    assert path.read_bytes() == before


def test_against_shows_the_diff_and_the_machines(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    old = write_cluster(tmp_path).rename(tmp_path / "elsewhere" / "old.yaml")
    new = write_cluster(tmp_path, {"vm.memorySize": "16Gi"})
    ran = nodeplan("eksa", "render", new, "--against", old)
    lines = [" ".join(line.split()) for line in ran.out.splitlines()]
    assert (ran.code, lines[0]) == (0, "[~] NutanixMachineTemplate lab-control-plane-1")
    assert {"+ memorySize: 16Gi", "control plane: machines are replaced (memorySize)"} <= set(lines)
    assert lines[-1].endswith("--control-plane-template lab-control-plane-2.")
    assert nodeplan("eksa", "render", new, "--against", old, "-o", "json").json["machines"] == [
        {"group": "control plane", "outcome": "replaced", "reasons": ["memorySize"]}
    ]
    same = nodeplan("eksa", "render", new, "--against", new)
    assert same.out == "No control-plane object changes.\nNo machine is replaced.\n"


def test_the_package_is_imported_only_when_used(tmp_path):
    (tmp_path / "cluster.yaml").write_text("cluster: plain\n")
    script = (
        "import sys; from nodeplan_tui.cli import run\n"
        "assert run(['eksa', '--help']) == 0 and run(['validate', sys.argv[1]]) == 0\n"
        "assert not [name for name in sys.modules if name.startswith('nodeplan.') and '.eksa' in name]"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
