"""Getting another inventory or another cluster."""

import asyncio

from nodeplan.errors import NodeplanError
from nodeplan.operations.import_cluster import import_cluster
from nodeplan_tui.app.screens.asking import Picker, Prompt
from nodeplan_tui.app.screens.main import MainScreen
from nodeplan_tui.app.state.destinations import Destination, destinations
from nodeplan_tui.render.document import Item, Tone


async def import_inventory(main: MainScreen) -> None:
    session = main.session
    target = session.require_backend().target
    session.fleet.require_current()

    def parse(text: str) -> str:
        if not text.strip():
            raise ValueError("the cluster needs a name.")
        return text.strip()

    suggested = target.context.rpartition("/")[2]
    prompt = Prompt(
        f"Import into {session.file / 'cluster.yaml'}", "A name for the cluster.", parse, text=suggested
    )
    if name := await main.app.push_screen_wait(prompt):
        summary = await import_cluster(session.require_backend(), session.file, cluster=name)
        session.refresh()
        main.tell("\n".join([str(summary), *summary.warnings[:3]]))


async def switch(main: MainScreen) -> None:
    places = await asyncio.to_thread(destinations, main.session)
    usable = [place for place in places if not place.obstacle]
    if not usable:
        raise NodeplanError("There is no other cluster in this project, and no context to switch to.")
    here = next((place for place in usable if place.is_open), None)
    picker = Picker[Destination]("Switch to", map(_destination_item, usable), start=here)
    if left_out := len(places) - len(usable):
        picker.tell(f"{left_out:,} more cannot be opened from here. The : menu says why.", Tone.MUTED)
    if chosen := await main.app.push_screen_wait(picker):
        main.switch_to(chosen.launch)


def _destination_item(place: Destination) -> Item:
    line = [(place.name, Tone.STRONG), (f"  {place.kind}", Tone.MUTED)]
    return Item(line, place.name, [("open", Tone.GOOD)] if place.is_open else (), subject=place)
