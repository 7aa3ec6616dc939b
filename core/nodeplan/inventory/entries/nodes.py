"""The shapes of an inventory's entries. The attribute docstrings become the JSON Schema's descriptions."""

from functools import partial
from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    model_validator,
)

from nodeplan.files.tree import Plain, is_null
from nodeplan.inventory.pools import check_name_pattern
from nodeplan.inventory.values import Role
from nodeplan.kube import syntax
from nodeplan.kube.node import Effect
from nodeplan.kube.selectors import Selector

_LONE_EFFECTS = [[effect] for effect in Effect]


def _lower_booleans(value: Any) -> Any:
    return value.lower() if type(value) is Plain and value in ("True", "TRUE", "False", "FALSE") else value


def _check_label_key(key: str) -> str:
    syntax.check_key(key[1:] if key.rfind("/") == 0 else key)
    return key


def _check_annotations(annotations: dict[str, str]) -> dict[str, str]:
    size = sum(len(f"{key}{value}".encode()) for key, value in annotations.items())
    if size > syntax.MOST_ANNOTATION_BYTES:
        raise ValueError(
            f"these annotations hold {size:,} bytes; Kubernetes allows {syntax.MOST_ANNOTATION_BYTES:,}."
        )
    return annotations


def _check_prefix(prefix: Any) -> Any:
    if is_null(prefix):
        raise ValueError('label_prefix has no value. Give a domain, or "" for no prefix.')
    return syntax.check_subdomain(prefix, "label prefix") if prefix and isinstance(prefix, str) else prefix


def _check_selector(text: str, *, any_values: bool) -> str:
    Selector.parse(text, any_values=any_values)
    return text


def _taint_fields(taint: Any) -> Any:
    if isinstance(taint, dict) and "effect" not in taint and [*taint.values()] in _LONE_EFFECTS:
        raise ValueError("a taint has no space after its ':'. Write key=value:Effect.")
    if not isinstance(taint, str):
        return taint
    parsed = syntax.parse_taint(taint)
    return {"key": parsed.key, "value": parsed.value, "effect": parsed.effect}


def absent_taint_key(taint: Any) -> Any:
    """`key` or `key:Effect`. As for `kubectl taint`, a value plays no part in a removal."""
    if isinstance(taint, dict):
        _taint_fields(taint)
        fields = {name: value for name, value in taint.items() if name == "key" or not is_null(value)}
        is_text = all(isinstance(value, str) for value in fields.values())
        if not (is_text and {"key"} <= fields.keys() <= {"key", "value", "effect"}):
            raise ValueError("an absent taint is key, key:Effect, or a mapping of key and effect.")
        key = syntax.check_key(fields["key"])
        return f"{key}:{syntax.check_effect(fields['effect'])}" if "effect" in fields else key
    if not isinstance(taint, str):
        return taint
    _refuse_a_dash(taint)
    return syntax.parse_taint(taint).identity if ":" in taint or "=" in taint else syntax.check_key(taint)


def _refuse_a_dash(key: str) -> None:
    if key.endswith("-"):
        raise ValueError(f"under absent, write {key[:80]!r} without the final '-'.")


def _check_absent_key(key: Any) -> Any:
    if isinstance(key, dict) or (isinstance(key, str) and "=" in key):
        raise ValueError("under absent, list the key alone, without a value.")
    if isinstance(key, str):
        _refuse_a_dash(key)
    return key


def _check_absent(absent: Any) -> Any:
    if not isinstance(absent, dict):
        raise ValueError("absent needs the kind of each key, as in absent: {labels: [KEY], taints: [KEY]}.")
    return absent


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_ANY_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean", "null"]})
_TaintText = Annotated[str, Field(pattern=f"^[^=:]+(=[^=:]*)?:({'|'.join(Effect)})$")]
Name = Annotated[str, Field(min_length=1)]
NodeName = Annotated[Name, AfterValidator(partial(syntax.check_subdomain, what="node name"))]
Prefix = Annotated[str, BeforeValidator(_check_prefix)]
_AbsentKey = Annotated[str, BeforeValidator(_check_absent_key)]
_OneOrMore = BeforeValidator(_as_list, json_schema_input_type=str | list[str])
_Value = Annotated[str, BeforeValidator(_lower_booleans), _ANY_SCALAR]
_LabelValue = Annotated[_Value, AfterValidator(syntax.check_value)]
_Labels = dict[Annotated[str, AfterValidator(_check_label_key)], _LabelValue]
_Annotations = Annotated[
    dict[Annotated[str, AfterValidator(syntax.check_annotation_key)], _Value],
    AfterValidator(_check_annotations),
]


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


class TaintEntry(Entry):
    as_typed = frozenset({"key", "value"})

    key: Annotated[str, AfterValidator(syntax.check_key)]
    value: _LabelValue = ""
    effect: Annotated[Effect, BeforeValidator(lambda effect: syntax.check_effect(str(effect)))]


class SshEntry(Entry):
    """Shown beside a node. nodeplan itself opens no SSH connection."""

    user: str | None = None
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    key_path: str | None = None
    known_hosts_path: str | None = None
    disable_multiplexing: bool | None = None


class AbsentEntry(Entry):
    """Keys that must not be on the node, whoever set them."""

    labels: list[Annotated[_AbsentKey, AfterValidator(_check_label_key)]] = []
    """A key without '/' gets the label prefix. Write /key for a bare key."""
    taints: list[
        Annotated[str, BeforeValidator(absent_taint_key, json_schema_input_type=str | dict[str, _Value])]
    ] = []
    """Each is key:Effect, or a key alone for every effect."""
    annotations: list[Annotated[_AbsentKey, AfterValidator(syntax.check_annotation_key)]] = []


class ValuesEntry(Entry):
    # Factories, since pydantic would deep-copy a plain default for every node.
    labels: _Labels = Field(default_factory=dict)
    """A key without '/' gets the label prefix. Write /key for a bare key."""
    taints: list[
        Annotated[TaintEntry, BeforeValidator(_taint_fields, json_schema_input_type=TaintEntry | _TaintText)]
    ] = Field(default_factory=list)
    """Each is {key, value, effect}, or key=value:Effect."""
    annotations: _Annotations = Field(default_factory=dict)
    absent: Annotated[AbsentEntry | None, BeforeValidator(_check_absent)] = None


class InheritingEntry(ValuesEntry):
    extends: Annotated[list[Name], _OneOrMore] = Field(default_factory=list)
    """Profiles to start from. The later wins, and this profile wins over all."""


class ProfileEntry(InheritingEntry):
    display_name: str = ""
    description: str = ""


class NodeSpecEntry(ValuesEntry):
    role: Role = Role.WORKER
    """Sets no label by itself."""
    address: str = ""
    profile: str = ""
    ssh: SshEntry | None = None


class NodeEntry(NodeSpecEntry):
    name: NodeName
    """As `kubectl get nodes` prints it."""


class PoolEntry(Entry):
    """Gives a profile to every live node that matches all of its selectors and names."""

    name: Name
    profile: Name
    selector: Annotated[str, AfterValidator(partial(_check_selector, any_values=False))] = ""
    """A label selector, as for `kubectl -l`."""
    annotation_selector: Annotated[str, AfterValidator(partial(_check_selector, any_values=True))] = ""
    """The same form, over annotations."""
    names: Annotated[list[Annotated[str, AfterValidator(check_name_pattern)]], _OneOrMore] = []
    """Patterns such as gpu-*. A node's name must match one."""
