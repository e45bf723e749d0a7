"""Read config files as editors save them: in any common encoding, and indented with spaces or tabs."""

import re
from pathlib import Path
from typing import Any

import yaml
from omegaconf._utils import get_yaml_loader

from cwcc.errors import InputError
from cwcc.tasks.encoding import decode

_LARGEST = 4_000_000  # bytes


def read_text(path: Path) -> str:
    """Return the file at `path`, with spaces for its tabs and no-break spaces outside quotes."""
    try:
        if path.stat().st_size > _LARGEST:
            raise InputError(f"{path}: a config file may hold {_LARGEST:,} bytes at most")
        text, _ = decode(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    tabbed = re.search(r"(?m)^ *\t[ \t]*[^\s#]", text)
    if tabbed and re.search(r"(?m)^[ \xa0][ \t\xa0]*[^\s#]", text):  # the nesting depends on a tab's width
        line = text.count("\n", 0, tabbed.end()) + 1
        raise InputError(f"{path}, line {line}: indented with a tab, and other lines with spaces")
    return re.sub(r"""\B(".*?"|'.*?')|[\t\xa0]""", lambda found: found[1] or " ", text)


def load(path: Path, text: str, *, typed: bool = True) -> dict[str, Any]:
    """Return the mapping in `text`, the content of the file at `path`, or raise `InputError`.

    Values are typed as Hydra types them. Without `typed`, every scalar but null stays text, so that an arm
    named `off` and a label `1.10` are kept.
    """
    loader = get_yaml_loader()
    if not typed:
        for resolvers in loader.yaml_implicit_resolvers.values():
            resolvers[:] = [each for each in resolvers if each[0].endswith((":null", ":merge"))]
    try:
        content = yaml.load(text, loader) or {}
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{path}{line}: {getattr(error, 'problem', error)}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected lines of `key: value`")
    return content
