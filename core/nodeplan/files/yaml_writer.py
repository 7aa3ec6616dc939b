"""Data as YAML for people to read, which kubectl and PyYAML both read back unchanged."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import yaml

from nodeplan.files.scalars import plain_meaning

_NEVER_FOLD = 2**30


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # The emitter quotes by itself what PyYAML would retype, and text that a literal block cannot hold.
    style = "|" if "\n" in text else None if isinstance(plain_meaning(text), str) else "'"
    return dumper.represent_scalar("tag:yaml.org,2002:str", str(text), style)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_multi_representer(str, _represent_text)
_Dumper.add_multi_representer(dict, _Dumper.represent_dict)
_Dumper.add_multi_representer(list, _Dumper.represent_list)
_Dumper.add_multi_representer(tuple, _Dumper.represent_list)


def dump_yaml(data: Any) -> str:
    """Block style, in the order of the keys, without aliases."""
    return dump_yaml_documents([data])


def dump_yaml_documents(documents: Iterable[Any]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=_NEVER_FOLD)


@lru_cache(maxsize=4096)
def inline_scalar(text: str, quote: str = "") -> str:
    """On one line, outside brackets. Without `quote`, it is quoted only if some reader would misread it."""
    if not text.isprintable():
        # Only double quotes can escape.
        quote = '"'
    if not quote:
        return dump_yaml([text]).removeprefix("- ").removesuffix("\n")
    return yaml.safe_dump(str(text), default_style=quote, allow_unicode=True, width=_NEVER_FOLD).rstrip("\n")
