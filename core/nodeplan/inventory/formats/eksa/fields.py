"""How EKS Anywhere reads a field: in any case, with null as absent. Every fault names its field."""

import math
import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticCustomError

from nodeplan.errors import Problem
from nodeplan.files.tree import Document, is_null
from nodeplan.kube.quantity import BINARY_UNITS, DECIMAL_UNITS, parse_quantity

Value = TypeVar("Value")


def fault(message: str) -> PydanticCustomError:
    """An error that is reported with the path of its field in front, unlike a plain ValueError."""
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
    """The text at a path. Empty where there is none."""
    content = field_at(document, path).content
    return str(content) if isinstance(content, str) and not is_null(content) else ""


def problem_at(document: Document, path: str, message: str) -> Problem:
    name = ".".join(step for step in path.split(".") if not step.isdecimal())
    return Problem(field_at(document, path).location, f"{name}: {message}")


# Sizes, spelled as Kubernetes writes them back. Bad text raises ValueError.


_EXPONENTS = {f"e{power}" if power else "": 10**power for power in range(0, 19, 3)}


def size_in_bytes(text: str) -> int:
    try:
        quantity = parse_quantity(text)
    except ValueError:
        quantity = None
    if quantity is None or quantity < 0:
        raise ValueError(f"{text[:60]!r} is not a size. Write one such as 8Gi or 8192Mi.")
    if quantity.denominator > 1 and text.endswith(("m", "u", "n")):
        raise ValueError(f"{text} is a fraction of a byte: m stands for milli. Write one such as 8192Mi.")
    if (size := math.ceil(quantity)) >= 2**63:
        raise ValueError(f"{text} is more than a quantity can hold.")
    return size


def canonical_size(text: str) -> str:
    """The largest unit of the same family that leaves a whole number: `8192Mi` gives `8Gi`."""
    size = size_in_bytes(text)
    if text.endswith("i") and size >= 1024:
        units = {"": 1, **BINARY_UNITS}
    else:
        units = _EXPONENTS if re.search("[eE].*[0-9]", text) else DECIMAL_UNITS
    whole = (f"{size // unit}{name}" for name, unit in reversed(units.items()) if size % unit == 0)
    return next(whole) if size else "0"
