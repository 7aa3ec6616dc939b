"""What a plan has to say besides its steps. Code goes by the type and the severity, never by the words."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct


class Severity(StrEnum):
    ERROR = "error"
    """The run ends with an error, though the steps that are in the plan proceed."""
    WARNING = "warning"
    NOTE = "note"


class Diagnostic(Struct, frozen=True):
    type: str
    """A fixed name such as `missing_node`, for scripts to go by."""
    severity: Severity
    message: str

    @classmethod
    def error(cls, type: str, message: object) -> "Diagnostic":
        return cls(type, Severity.ERROR, str(message))

    @classmethod
    def warning(cls, type: str, message: object) -> "Diagnostic":
        return cls(type, Severity.WARNING, str(message))

    @classmethod
    def note(cls, type: str, message: object) -> "Diagnostic":
        return cls(type, Severity.NOTE, str(message))


def messages(diagnostics: Iterable[Diagnostic], severity: Severity) -> list[str]:
    return [diagnostic.message for diagnostic in diagnostics if diagnostic.severity is severity]
