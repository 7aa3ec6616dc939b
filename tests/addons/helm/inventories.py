"""Inventories with add-ons, written to a file and read as a user's would be."""

import pytest

from nodeplan.errors import InputError
from nodeplan.files.yaml_writer import dump_yaml
from nodeplan.inventory.load import load_inventory

PROFILES = {
    "gpu": {
        "labels": {"accelerator": "a100"},
        "taints": ["nvidia.com/gpu=present:NoSchedule", "busy:NoExecute"],
    },
    "web": {"labels": {"tier": "web"}},
    "bare": {"taints": ["spare:NoSchedule"]},
}


def release(**fields):
    """None leaves a field out."""
    usual = {
        "name": "app",
        "chart": "app",
        "version": "1.2.3",
        "repository": "https://charts.example.invalid",
    }
    return {
        name: value
        for name, value in (usual | {"namespace": "default"} | fields).items()
        if value is not None
    }


def from_text(folder, text):
    (folder / "cluster.yaml").write_text(text)
    return load_inventory(folder)


def inventory(folder, *releases, **fields):
    content = {"cluster": "prod", "label_prefix": "example.com", "profiles": PROFILES}
    return from_text(folder, dump_yaml(content | {"releases": list(releases)} | fields))


def refusals(folder, *releases, **fields):
    with pytest.raises(InputError) as raised:
        inventory(folder, *releases, **fields)
    return [problem.message for problem in raised.value.problems]


async def applied(section, *, dry_run=False):
    results = []
    await section.apply(dry_run=dry_run, on_result=results.append)
    assert [result.step for result in results] == list(section.steps)
    return results


async def states(section, *, dry_run=False):
    return [result.state for result in await applied(section, dry_run=dry_run)]
