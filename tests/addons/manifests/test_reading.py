import io
import json
import os
from pathlib import Path

import pytest

from nodeplan.addons.manifests.reading import read_manifests
from nodeplan.errors import InputError, Location
from tests.addons.manifests.objects import make, manifests, workload


def write(path, *objects):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(json.dumps, objects)))
    return path


def test_folders_files_and_stdin_are_each_read_once(tmp_path):
    for file in ("a.yaml", "b.YML", "sub/c.json", ".hidden/d.yaml", ".e.yaml", "f.md"):
        write(tmp_path / file, make("ConfigMap", Path(file).stem))
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    stdin = io.BytesIO(json.dumps(make("ConfigMap", "piped")).encode())
    found = read_manifests([tmp_path, tmp_path / "a.yaml", Path("-")], stdin=stdin)
    assert [manifest.name for manifest in found] == ["a", "b", "c", "piped"]
    assert str(found[-1].location) == "<stdin>:1"


def test_an_object_defined_twice_names_both_places(tmp_path):
    write(tmp_path / "a.json", workload("shop/web"))
    write(tmp_path / "b.json", workload("other/web"), workload("shop/web") | {"apiVersion": "apps/v1beta2"})
    with pytest.raises(InputError, match=r"b.json:2: Deployment shop/web is already defined at .*a.json:1"):
        read_manifests([tmp_path])


def test_all_problems_are_reported_at_once_and_quote_no_secret(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken.yaml").write_text("a: [")
    bad = write(
        tmp_path / "bad.json",
        make("Secret", "a", data={"key": "hunter-two"}),
        make("Secret", "b", stringData={"pin": 987654}),
        make("ConfigMap", "c", {"enabled": True}),
        make("ConfigMap", ".."),
        make("ConfigMap", "e") | {"apiVersion": "apps/v1/../x"},
    )
    with pytest.raises(InputError) as raised:
        read_manifests([bad, tmp_path / "broken.yaml", tmp_path / "empty", tmp_path / "missing"])
    expected = ["not base64", "'pin' must be text", "'enabled' must be text", "not a valid name"]
    expected += ["not an apiVersion", "broken YAML", "holds no file", "cannot be read"]
    for problem, words in zip(raised.value.problems, expected, strict=True):
        assert words in problem.message
        assert "hunter" not in problem.message and "987654" not in problem.message


def test_a_kustomization_is_built(tmp_path, program, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(program("kubectl")).parent), prepend=os.pathsep)
    write(tmp_path / "web.yaml", workload("web"))
    write(tmp_path / "unlisted.yaml", workload("unlisted"))
    kustomization = write(tmp_path / "kustomization.yaml", {"namespace": "shop", "resources": ["web.yaml"]})
    (built,) = read_manifests([tmp_path])
    assert (str(built), built.location) == ("Deployment shop/web", Location(kustomization))

    (tmp_path / "web.yaml").unlink()
    with pytest.raises(InputError, match=r"kustomize failed: .*web.yaml"):
        read_manifests([tmp_path])


def test_a_kustomization_without_a_program_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="needs kustomize or kubectl"):
        read_manifests([write(tmp_path / "kustomization.yaml", {})])


def test_the_pod_spec_is_found_wherever_its_kind_keeps_it():
    template = workload("w")["spec"]
    cron_job, custom, config_map = manifests(
        make("CronJob", "c", spec={"jobTemplate": {"spec": template}}),
        make("Rollout", "r", spec=template),
        make("ConfigMap", "m", spec=template),
    )
    assert cron_job.pod_spec == custom.pod_spec == template["template"]["spec"]
    assert config_map.pod_spec is None


def test_a_broken_link_or_a_pipe_in_a_folder_is_an_error_and_a_loop_is_none(tmp_path):
    (tmp_path / "a.json").write_text('{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}}')
    (tmp_path / "loop").symlink_to(".")
    assert [manifest.name for manifest in read_manifests([tmp_path])] == ["a"]
    (tmp_path / "shared").symlink_to("../moved")
    os.mkfifo(tmp_path / "x.yaml")
    with pytest.raises(InputError, match=r"shared: cannot be read: it is a broken link.*\n.*x.yaml.*a pipe"):
        read_manifests([tmp_path])
