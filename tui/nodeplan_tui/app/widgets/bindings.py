"""How the app binds a key."""

from dataclasses import replace

from textual.binding import Binding


def key(keys: str, action: str, about: str, footer: str = "") -> Binding:
    """`about` is for the help and the palette. With `footer`, the key shows there under that word.

    Every key has priority, so that each is dealt with before the next is looked at. Otherwise, text that
    is pasted or typed ahead after `/` could reach the keys that write.
    """
    return Binding(keys, action, footer or about, show=bool(footer), tooltip=about, id=action, priority=True)


def action_key(keys: str, name: str, about: str, footer: str = "") -> Binding:
    """Starts the action of that name, which is also the binding's id."""
    return replace(key(keys, f"app.start({name!r})", about, footer), id=name)
