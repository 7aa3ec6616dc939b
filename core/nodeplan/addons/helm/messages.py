"""What Helm prints on stderr. It has one exit code for every failure, so its words are read, only here."""

import json
import re

from nodeplan.addons.helm.protocol import FieldsOwned, HelmFailed, KindNotServed, ReleaseNotFound

# The log line of client-go, which quotes the text in its later versions.
_SERVER_WARNING = re.compile(r"^[IW][0-9]{4} .*? warnings\.go:[0-9]+\] (.+)$", re.MULTILINE)


def failure_in(messages: str, code: int) -> HelmFailed:
    """Without the warnings that come before the error."""
    before, marker, error = f"\n{messages}".partition("\nError: ")
    cause = (error if marker else before).partition("\nUse --debug flag")[0].strip()
    if cause.endswith("release: not found"):
        return ReleaseNotFound(cause)
    if "ensure CRDs are installed first" in cause:
        return KindNotServed(cause)
    if "conflict occurred while applying" in cause:
        return FieldsOwned(cause)
    return HelmFailed(cause or f"helm ended with code {code}.")


def server_warnings_in(messages: str) -> list[str]:
    return [_unquoted(text).removeprefix("Warning: ") for text in _SERVER_WARNING.findall(messages)]


def _unquoted(text: str) -> str:
    try:
        return str(json.loads(text))
    except ValueError:
        return text
