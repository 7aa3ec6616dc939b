"""What the API server accepts as a name, key or value. A check returns its text or raises ValueError."""

import re
from functools import lru_cache

from nodeplan.kube.node import Effect, Field, Taint
from nodeplan.text import suggestion

MOST_ANNOTATION_BYTES = 256 * 1024
"""Of all the keys and values on one object."""

_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?")
_NAME_RULE = "use letters, digits, '-', '_' and '.', and start and end with a letter or digit"
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*")


def _quoted(text: str) -> str:
    return ascii(text if len(text) <= 80 else text[:77] + "...")


def check_subdomain(text: str, what: str) -> str:
    if len(text) > 253 or not _SUBDOMAIN.fullmatch(text):
        raise ValueError(
            f"{_quoted(text)} is not a valid {what}: use at most 253 lower-case letters, digits, '-' "
            "and '.', and start and end each part with a letter or digit."
        )
    return text


@lru_cache(maxsize=4096)
def check_key(key: str) -> str:
    """A label or taint key: a name, with an optional DNS prefix."""
    prefix, slash, name = key.rpartition("/")
    if slash:
        check_subdomain(prefix, f"prefix for the key {_quoted(key)}")
    if len(name) > 63:
        raise ValueError(f"the key {_quoted(key)} has a name of {len(name)} characters; the most is 63.")
    if not _NAME.fullmatch(name):
        raise ValueError(f"{_quoted(key)} is not a valid key: {_NAME_RULE}.")
    return key


def check_annotation_key(key: str) -> str:
    # The server lower-cases an annotation's key before it checks it.
    check_key(key.lower() if key.isascii() else key)
    return key


@lru_cache(maxsize=4096)
def check_value(value: str) -> str:
    """A label or taint value."""
    if len(value) > 63:
        raise ValueError(
            f"the value {_quoted(value)} has {len(value)} characters; the most is 63. Use an annotation."
        )
    if value and not _NAME.fullmatch(value):
        raise ValueError(f"{_quoted(value)} is not a valid label or taint value: {_NAME_RULE}.")
    return value


def check_effect(effect: str) -> Effect:
    try:
        return Effect(effect)
    except ValueError:
        hint = suggestion(effect, map(str, Effect))
        raise ValueError(f"unknown taint effect {_quoted(effect)}: use {', '.join(Effect)}.{hint}") from None


def parse_taint(text: str) -> Taint:
    """kubectl's spelling: `key=value:Effect` or `key:Effect`."""
    pair, colon, effect = text.rpartition(":")
    if not colon:
        raise ValueError(f"the taint {_quoted(text)} has no effect. Write key=value:NoSchedule.")
    key, _, value = pair.partition("=")
    return Taint(check_key(key), check_effect(effect).value, check_value(value))


def check_entry(field: Field, key: str, value: str) -> None:
    """One key and value of any field, as `Node.values` gives them."""
    if field is Field.ANNOTATION:
        check_annotation_key(key)
    elif field is Field.TAINT:
        parse_taint(field.spell(key, value))
    else:
        check_key(key)
        check_value(value)


def in_domain(key: str, *domains: str) -> bool:
    """Whether the key's prefix is one of the domains, or lies under one."""
    prefix = key.rpartition("/")[0]
    return any(prefix == domain or prefix.endswith(f".{domain}") for domain in domains)


def is_kubernetes_key(key: str) -> bool:
    return in_domain(key, "kubernetes.io", "k8s.io")
