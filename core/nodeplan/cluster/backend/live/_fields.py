"""Reading one mapping of a kubeconfig. Faults name the field and never quote its value: it may be secret."""

import base64
from collections.abc import Iterable
from pathlib import Path

from nodeplan.errors import InputError, Problem
from nodeplan.files.disk import read_bytes
from nodeplan.files.scalars import plain_meaning
from nodeplan.files.tree import Document, is_null
from nodeplan.text import suggestion


class Fields:
    """Each reader adds its fault to `problems` and gives an empty value, so that all are found at once."""

    def __init__(self, document: Document, problems: list[Problem]) -> None:
        self._document = document
        self._problems = problems
        self._asked: set[str] = set()
        if not isinstance(document.content, dict) and not is_null(document.content):
            problems.append(Problem(document.location, "expected a mapping (key: value)."))

    def names(self) -> list[str]:
        """The fields that have a value."""
        content = self._document.content
        if not isinstance(content, dict):
            return []
        return [name for name, value in content.items() if not is_null(value) and value]

    def at(self, name: str) -> Document:
        self._asked.add(name)
        return self._document.at(name)

    def report(self, name: str, message: str) -> None:
        self._problems.append(Problem(self.at(name).location, f"{name}: {message}"))

    def text(self, name: str, *, required: bool = False) -> str:
        value = self.at(name).content
        if is_null(value) or value == "":
            if required:
                self.report(name, "this field is required.")
        elif isinstance(value, str):
            return str(value)
        else:
            self.report(name, "expected text.")
        return ""

    def flag(self, name: str) -> bool:
        value = plain_meaning(self.text(name))
        if not isinstance(value, bool | None):
            self.report(name, "expected true or false.")
        return value is True

    def texts(self, name: str) -> tuple[str, ...]:
        values = [item.content for item in self._items(name)]
        if all(isinstance(value, str) for value in values):
            return tuple(map(str, values))
        self.report(name, "expected a list of text.")
        return ()

    def mapping(self, name: str) -> "Fields":
        return Fields(self.at(name), self._problems)

    def mappings(self, name: str) -> list["Fields"]:
        return [Fields(item, self._problems) for item in self._items(name)]

    def path(self, name: str) -> Path | None:
        """Relative to the file that holds it."""
        value = self.text(name)
        if "\0" in value:
            self.report(name, "a path cannot hold a NUL character.")
            return None
        return self._document.file.parent / value if value else None

    def pem(self, name: str) -> bytes:
        """From the file that `name` gives, or from `name-data`."""
        path, data = self.path(name), self.text(f"{name}-data")
        if path and data:
            self.report(name, f"{name}-data is set too. Keep one.")
        try:
            content = read_bytes(path) if path else base64.b64decode("".join(data.split()), validate=True)
        except InputError as error:
            self.report(name, f"{path} {error.problems[0].message}")
        except ValueError:
            self.report(f"{name}-data", "expected base64 of the PEM text.")
        else:
            if b"-----BEGIN " in content or not (path or data):
                return content
            self.report(name if path else f"{name}-data", "holds no PEM block ('-----BEGIN …').")
        return b""

    def refuse_the_rest(self, *harmless: str) -> None:
        """A field that was never asked for would be ignored, and it may be meant to restrict us."""
        for name in self.names():
            if name not in self._asked and name not in harmless:
                hint = suggestion(name, self._asked) or " Remove it."
                self.report(name, f"nodeplan does not support this field.{hint}")

    def _items(self, name: str) -> Iterable[Document]:
        value = self.at(name)
        if not isinstance(value.content, list) and not is_null(value.content):
            self.report(name, "expected a list (- item).")
        return value.items()
