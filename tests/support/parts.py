"""A part of a plan beside the cluster that it was planned for, so that a test can apply it by itself."""

from pathlib import Path

import msgspec

from nodeplan.plan.build.parts import Part, compare_part, prepare_part
from nodeplan.steps import PartOptions, Section


class PlannedPart:
    def __init__(self, section, backend, options, state_folder=Path("unused"), compared=None):
        assert through_json(section) == section
        self.section, self.steps, self.warnings = section, section.steps, tuple(section.warnings)
        self._arguments, self._compared = (backend, state_folder, options), compared

    def __getattr__(self, name):
        return getattr(self._compared, name)

    async def apply(self, **arguments):
        runner = await prepare_part(self.section, *self._arguments, just_planned=True)
        await runner.apply(**arguments)

    async def as_saved(self):
        """The runner that a saved plan would get now."""
        return await prepare_part(
            through_json(self.section.for_saving()), *self._arguments, just_planned=False
        )


def through_json(section):
    return msgspec.json.decode(msgspec.json.encode(section), type=Section)


async def plan_part(part, inventory, backend, nodes, state_folder, **options):
    compared = await compare_part(part, inventory, backend, nodes, state_folder, PartOptions(**options))
    return PlannedPart(compared.section, backend, PartOptions(**options), state_folder, compared)


async def plan_releases(inventory, backend, nodes, **options):
    return await plan_part(Part.RELEASES, inventory, backend, nodes, Path("unused"), **options)


async def plan_subnets(inventory, backend, state_folder):
    return await plan_part(Part.SUBNETS, inventory, backend, {}, state_folder)
