"""Past applies as aligned lines, for the command and the app."""

from collections.abc import Sequence

from nodeplan.plan.journal import JournalEntry


def history_table(entries: Sequence[JournalEntry]) -> list[str]:
    """A heading, then a line for each entry."""
    rows = [("ID", "WHEN", "CLUSTER", "CONTEXT", "CHANGES", "OUTCOME")]
    rows += [
        (
            entry.id,
            f"{entry.time.astimezone():%Y-%m-%d %H:%M}",
            entry.cluster,
            entry.context if entry.live else f"{entry.context} (mock)",
            entry.size,
            f"{entry.outcome}, undoes {entry.undoes}" if entry.undoes else entry.outcome,
        )
        for entry in entries
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
