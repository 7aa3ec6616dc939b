"""`nodeplan completion`."""

import click

from nodeplan_tui.cli.output import DONE


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> int:
    """Print the script that completes commands in a shell.

    \b
    Example:
      eval "$(nodeplan completion bash)"    # in ~/.bashrc
    """
    from click.shell_completion import shell_complete

    root = click.get_current_context().find_root().command
    return shell_complete(root, {}, "nodeplan", "_NODEPLAN_COMPLETE", f"{shell}_source") or DONE
