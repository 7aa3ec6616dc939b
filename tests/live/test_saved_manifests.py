"""A saved section of manifests, against all that can happen between the review and the apply."""

import hashlib
import shutil
from base64 import b64encode
from itertools import count
from pathlib import Path

import msgspec
import pytest

from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.plan.build.parts import changed_part_sources, prepare_part
from nodeplan.steps import DamagedSection, PartMoved, PartOptions
from tests.addons.manifests.objects import (
    apply_all,
    make,
    plan,
    plan_paths,
    results_of,
    states,
    workload,
    write_objects,
)
from tests.support.parts import through_json

MERGE = "application/merge-patch+json"
NUMBERS = count()


@pytest.fixture
async def backend(cluster):
    async with LiveBackend.open(cluster.kubeconfig) as opened:
        yield opened


@pytest.fixture
def name():
    return f"saved-{next(NUMBERS)}"


def path_of(name, plural="configmaps"):
    return f"/api/v1/namespaces/default/{plural}/{name}"


async def prepared(section, backend):
    return await prepare_part(
        through_json(section), backend, Path("unused"), PartOptions(), just_planned=False
    )


async def test_only_files_with_secrets_are_needed_and_another_checkout_has_them(
    cluster, backend, name, tmp_path, monkeypatch
):
    first, second = tmp_path / "first", tmp_path / "second"
    write_objects(first / "m" / "plain.json", make("ConfigMap", name, data={"a": "reviewed"}), workload(name))
    write_objects(first / "m" / "secret.json", make("Secret", name, stringData={"pin": "hunter2"}))
    monkeypatch.chdir(first)
    section = (await plan_paths(backend, [first / "m"])).section.for_saving()
    content = (first / "m" / "secret.json").read_bytes()
    for given_away in (b"hunter2", b64encode(b"hunter2"), hashlib.sha256(content).hexdigest().encode()):
        assert given_away not in msgspec.json.encode(section)

    shutil.move(first, second)
    (second / "m" / "plain.json").unlink()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PartMoved, match=r"secret.json: cannot be read"):
        await prepared(section, backend)
    monkeypatch.chdir(second)
    write_objects(second / "m" / "secret.json", make("Secret", name, stringData={"pin": "hunter3"}))
    with pytest.raises(PartMoved, match=r"m/secret.json has changed since the plan"):
        await prepared(section, backend)
    assert cluster.writes() == []

    (second / "m" / "secret.json").write_bytes(content)
    assert list(states(await results_of(await prepared(section, backend))).values()) == ["applied"] * 3
    assert cluster.request("GET", path_of(name))["data"] == {"a": "reviewed"}
    assert cluster.request("GET", path_of(name, "secrets"))["data"] == {"pin": "aHVudGVyMg=="}
    assert (await prepared(section, backend)).steps == ()


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        ({"data": {"theirs": "1"}, "metadata": {"labels": {"new": "1"}}}, 1),
        ({"data": {"a": "new"}}, 1),
        ({"data": {"a": "new", "b": "new"}}, 0),
        ({"data": {"a": "third"}}, "has changed"),
        ({"data": {"kept": "edited"}}, "has changed"),
        ("delete", "was deleted"),
        ("replace", "was replaced"),
    ],
    ids=str,
)
@pytest.mark.parametrize("read_only", [False, True])
async def test_an_update_holds_while_its_fields_are_old_or_new(
    cluster, backend, name, change, outcome, read_only
):
    old, new = (make("ConfigMap", name, data={"a": it, "b": it, "kept": "1"}) for it in ("old", "new"))
    await apply_all(backend, old)
    backend.read_only = read_only
    section = await plan(backend, new)
    backend.read_only = False
    if isinstance(change, dict):
        cluster.request("PATCH", path_of(name), change, MERGE)
    else:
        cluster.request("DELETE", path_of(name))
        await apply_all(backend, *[old][: change == "replace"])
    if isinstance(outcome, int):
        assert len((await section.as_saved()).steps) == outcome
    else:
        with pytest.raises(PartMoved, match=f"^ConfigMap default/{name} {outcome} since the plan.$"):
            await section.as_saved()


async def test_a_new_object_or_a_secret_that_someone_else_wrote_is_refused(cluster, backend, name):
    await apply_all(backend, make("Secret", name, stringData={"a": "old"}))
    section = await plan(
        backend, make("ConfigMap", name, data={"a": "1"}), make("Secret", name, stringData={"a": "new"})
    )
    await apply_all(
        backend, make("ConfigMap", name, data={"a": "2"}), make("Secret", name, stringData={"a": "third"})
    )
    with pytest.raises(PartMoved) as raised:
        await section.as_saved()
    assert raised.value.moved == (
        f"ConfigMap default/{name} was created with other content since the plan.",
        f"Secret default/{name} has changed since the plan.",
    )


async def test_force_conflicts_is_part_of_what_was_reviewed(cluster, backend, name):
    cluster.request("POST", path_of(""), make("ConfigMap", name, data={"a": "theirs"}))
    section = (await plan(backend, make("ConfigMap", name, data={"a": "ours"}), force_conflicts=True)).section
    await results_of(await prepared(section.for_saving(), backend))
    assert cluster.request("GET", path_of(name))["data"] == {"a": "ours"}


async def test_files_that_change_appear_or_vanish_are_named(backend, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in "abc":
        write_objects(tmp_path / "m" / f"{file}.json", make("ConfigMap", f"{name}-{file}"))
    section = (await plan_paths(backend, [tmp_path / "m"])).section
    assert changed_part_sources(section) == []
    write_objects(tmp_path / "m" / "a.json", make("ConfigMap", "other"))
    (tmp_path / "m" / "b.json").rename(tmp_path / "m" / "d.json")
    assert changed_part_sources(section) == [
        "m/a.json has changed since the plan.",
        "m/b.json: cannot be read: No such file or directory.",
        "m/d.json has appeared since the plan.",
    ]
    assert changed_part_sources(section.for_saving()) == []


@pytest.mark.parametrize("damage", [{"objects": []}, {"objects": [{"content": {}}]}, {"kinds": 1}], ids=str)
async def test_details_that_were_edited_get_a_clear_error(backend, name, damage):
    section = (await plan(backend, make("ConfigMap", name))).section
    with pytest.raises(DamagedSection, match="not as nodeplan wrote them"):
        await prepared(msgspec.structs.replace(section, details=section.details | damage), backend)
