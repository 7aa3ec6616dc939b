"""Whether a change may go on. Every command, the app and the library ask here."""

from collections.abc import Collection

from nodeplan.scheduling.simulator.room import Room, Verdict


def is_sure_to_fit(room: Room) -> bool:
    """What --require-room and the exit code of `whatif` ask."""
    return room.verdict is Verdict.FITS


def room_risks(room: Room, accepted: Collection[Verdict] = ()) -> set[Verdict]:
    """The verdicts that a roll still needs --accept-room for. Pushing other pods out counts as tight."""
    is_tight = room.verdict is not Verdict.NO_ROOM and (room.preempted or room.failed_replays)
    risks = {room.verdict, *([Verdict.TIGHT] if is_tight else [])} - {Verdict.FITS, *accepted}
    return risks - {Verdict.TIGHT} if Verdict.NO_ROOM in accepted else risks
