"""The table of commands. Only the one that is run gets imported."""

import os
from importlib import import_module

import click

from nodeplan.text import suggestion

_JOBS = {
    "Look": ("ui", "demo", "nodes", "check", "whatif", "shrink", "why", "uses", "snapshot"),
    "Keep nodes in YAML": ("import", "validate", "plan", "apply"),
    "Make one change": ("label", "taint", "annotate"),
    "Service nodes": ("cordon", "uncordon", "drain", "roll"),
    "Look back": ("history", "undo"),
    "Manifests and add-ons": ("order", "placement", "eksa"),
    "Set up": ("schema", "completion"),
}
_SHARED_FILES = {"import": "import_", "uncordon": "cordon", "taint": "label", "annotate": "label"}
_MODULES = {name: _SHARED_FILES.get(name, name) for names in _JOBS.values() for name in names}


def _takes_a_value(word: str) -> bool:
    """Whether it is such an option of the app, or `--output`, which most commands share."""
    if not word.startswith("-"):
        return False
    from nodeplan_tui.cli.ui import ui

    options = (each for each in ui.params if isinstance(each, click.Option) and not each.is_flag)
    return word in ("-o", "--output") or any(word in option.opts for option in options)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        members = vars(import_module(f"nodeplan_tui.cli.{_MODULES[cmd_name]}")).values()
        return next(each for each in members if isinstance(each, click.Command) and each.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for job, names in _JOBS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(job):
                formatter.write_dl(
                    [(f"{each.name:{width}}", each.get_short_help_str(100)) for each in commands]
                )

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not ctx.resilient_parsing:
            ctx.fail(f"No such command or path: {args[0]!r}.{suggestion(args[0], _MODULES)}")
        return super().resolve_command(ctx, args)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, self._command_first(ctx, args))

    def _command_first(self, ctx: click.Context, arguments: list[str]) -> list[str]:
        """As with kubectl, shared options may come before the command. Without a command, the app opens."""
        for index, word in enumerate(arguments):
            if index > 0 and _takes_a_value(arguments[index - 1]):
                continue
            if word in ("--help", "-h", "--version"):
                return [word]
            if not word.startswith("-"):
                if word not in _MODULES and os.path.exists(word):  # noqa: PTH110 - never raises
                    break
                end = index + (2 if isinstance(self.get_command(ctx, word), click.Group) else 1)
                return [*arguments[index:end], *arguments[:index], *arguments[end:]]
        is_command_next = not arguments or not _takes_a_value(arguments[-1])
        return [] if ctx.resilient_parsing and is_command_next else ["ui", *arguments]


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="nodeplan", prog_name="nodeplan", message="%(prog)s %(version)s")
def nodeplan() -> None:
    """See, change and service Kubernetes nodes, knowing first which pods move and whether they find room.

    Without a command, the app opens. To look around with no cluster, run: nodeplan demo

    Exit codes: 0 done, 1 plan found changes, or whatif or check a danger, 2 any error.
    """
