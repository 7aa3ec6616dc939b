"""Checking a part of a file against a pydantic model, with each fault worded and placed on its line."""

from collections.abc import Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from nodeplan.errors import Problem
from nodeplan.files.tree import Document
from nodeplan.text import suggestion

Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "string_type": "text",
    "dict_type": "a mapping (key: value)",
    "model_type": "a mapping (key: value)",
    "list_type": "a list (- item)",
    "tuple_type": "a list (- item)",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
}


def validated(model: type[Model], document: Document, problems: list[Problem]) -> Model | None:
    """The model, or None after adding every fault to `problems`."""
    try:
        return model.model_validate(document.content)
    except ValidationError as error:
        for fault in error.errors(include_url=False):
            path = [step for step in fault["loc"] if step != "[key]"]
            problems.append(Problem(document.at(*path).location, _worded(fault, path, model)))
        return None


def _worded(fault: ErrorDetails, path: Sequence[str | int], model: type[BaseModel]) -> str:
    names = [step for step in path if isinstance(step, str)]
    subject = f"{'.'.join(names)}: " if names else ""
    if fault["type"] == "extra_forbidden":
        known = _fields_at(model, path[:-1])
        hint = suggestion(names[-1], known) or f" The fields here are {', '.join(known)}."
        return f"unknown field {names[-1]!r}.{hint}"
    if fault["type"] == "missing":
        return f"the field {'.'.join(names)!r} is required."
    if fault["type"] == "string_too_short" and fault["input"] == "":
        return f"{subject}this is empty. Give it a value."
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    if fault["type"] in ("enum", "literal_error"):
        return f"{subject}expected {fault['ctx']['expected']}, found {_described(fault['input'])}."
    if expected := _EXPECTED.get(fault["type"]):
        return f"{subject}expected {expected}, found {_described(fault['input'])}."
    return f"{subject}{fault['msg'].removeprefix('Input ')}."


def _described(value: object) -> str:
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list):
        return "a list"
    return "nothing" if value is None or value == "" else repr(str(value)[:60])


def _fields_at(model: type[BaseModel], path: Sequence[str | int]) -> list[str]:
    for step in path:
        declared = model.model_fields.get(str(step))
        model = (declared and _model_in(declared.annotation)) or model
    return [declared.alias or name for name, declared in model.model_fields.items()]


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
