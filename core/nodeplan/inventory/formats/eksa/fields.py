"""How EKS Anywhere reads a field: in any case, with null as absent. Every fault names its field."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticCustomError

from nodeplan.errors import Problem
from nodeplan.files.tree import Document, is_null

Value = TypeVar("Value")


def fault(message: str) -> PydanticCustomError:
    """Unlike a plain ValueError, this is reported with the path of its field in front."""
    return PydanticCustomError("eks_anywhere", "{message}", {"message": message.removesuffix(".")})


def rule(check: Callable[[Any], Any]) -> AfterValidator:
    """A validator from a check that returns the value or raises ValueError."""

    def validate(value: Any) -> Any:
        try:
            return check(value)
        except ValueError as error:
            raise fault(str(error)) from error

    return AfterValidator(validate)


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty.")
    return text


Text = Annotated[str, rule(_filled)]
TextOrNull = Annotated[str, BeforeValidator(lambda value: "" if is_null(value) else value)]
Port = Annotated[int, Field(ge=1, le=65535)]
Section = Annotated[Value, Field(default_factory=dict, validate_default=True)]
"""A mapping whose absence is reported as that of the fields that it needs."""


class Fields(BaseModel):
    """Base of the input models. Unknown fields are ignored."""

    model_config = ConfigDict(frozen=True, alias_generator=to_camel, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _respell(cls, content: Any) -> Any:
        if not isinstance(content, dict):
            return content
        aliases = {field.alias.casefold(): field.alias for field in cls.model_fields.values() if field.alias}
        respelled = {}
        for key, value in content.items():
            if (alias := aliases.get(key.casefold())) and not is_null(value):
                if alias in respelled:
                    raise fault(f"{alias} is set twice, in different case. Keep one.")
                respelled[alias] = value
        return respelled


def field_at(document: Document, path: str) -> Document:
    """Follows a path such as `spec.users.0.name`, in any case."""
    for step in path.split("."):
        keys = document.content if isinstance(document.content, dict) else ()
        key = next((key for key in keys if key.casefold() == step.casefold()), step)
        document = document.at(int(step) if step.isdecimal() else key)
    return document


def text_at(document: Document, path: str) -> str:
    """Empty where there is no text."""
    content = field_at(document, path).content
    return str(content) if isinstance(content, str) and not is_null(content) else ""


def problem_at(document: Document, path: str, message: str) -> Problem:
    name = ".".join(step for step in path.split(".") if not step.isdecimal())
    return Problem(field_at(document, path).location, f"{name}: {message}")
