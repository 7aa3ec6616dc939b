"""The base of every model of a part of an inventory file."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, model_validator

from nodeplan.files.tree import is_null


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)

    as_typed: ClassVar[frozenset[str]] = frozenset({"name"})
    """Fields in which `null` is a word like any other."""

    @model_validator(mode="before")
    @classmethod
    def _without_empty_fields(cls, content: Any) -> Any:
        """A field or an entry with nothing after its colon is the same as one left out."""
        if not isinstance(content, dict):
            return {} if is_null(content) else content
        if not any(map(is_null, content.values())):
            return content
        return {
            name: value
            for name, value in content.items()
            if not is_null(value) or name in cls.as_typed or name not in cls.model_fields
        }
