"""Read config files as editors save them: in any common encoding, and indented with spaces or tabs."""

import os
import re
from collections.abc import Iterable
from io import StringIO
from pathlib import Path
from typing import Any

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cwcc.errors import InputError
from cwcc.tasks.encoding import decode

SUFFIXES = (".yaml", ".yml", ".YAML", ".YML")
_LARGEST = 4_000_000  # bytes
_BLANKS = str.maketrans("\t\N{NO-BREAK SPACE}", "  ")


def stem(name: str) -> str:
    """Return `name` without a closing `.yaml` or `.yml`."""
    return name.rpartition(".")[0] if name.endswith(SUFFIXES) else name


def find_file(directories: Iterable[Path], name: str) -> Path | None:
    """Return the config file `name` in the first of `directories` that has it, under any of `SUFFIXES`."""
    paths = (directory / f"{stem(name)}{suffix}" for directory in directories for suffix in SUFFIXES)
    return next(filter(os.path.isfile, paths), None)


def read_text(path: Path) -> str:
    """Return the file at `path` as text that a YAML parser accepts, or raise `InputError`."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > _LARGEST:
        raise InputError(f"{path}: a config file may hold {_LARGEST:,} bytes at most")
    text, _ = decode(data, str(path))
    lines = text.replace("\N{NO-BREAK SPACE}", " ").split("\n")
    indents = {
        number: line[: len(line) - len(line.lstrip(" \t"))]
        for number, line in enumerate(lines, 1)
        if line.strip() and not line.lstrip().startswith("#")
    }
    tabbed = [number for number, indent in indents.items() if "\t" in indent]
    if tabbed and any(indent.startswith(" ") for indent in indents.values()):
        # The nesting would depend on how wide a tab is.
        raise InputError(f"{path}, line {tabbed[0]}: indented with a tab, and other lines with spaces")
    return _with_spaces(path, re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), text))


def _with_spaces(path: Path, text: str) -> str:
    """Replace the tabs and no-break spaces that part tokens, and keep those inside quotes."""
    spaced = text.translate(_BLANKS)
    if spaced == text:
        return text
    characters = list(spaced)
    try:
        for token in yaml.scan(spaced):
            if isinstance(token, yaml.ScalarToken) and token.style in ("'", '"'):
                quoted = slice(token.start_mark.index, token.end_mark.index)
                characters[quoted] = text[quoted]
    except yaml.YAMLError as error:
        raise _syntax_error(path, error) from None
    return "".join(characters)


def _syntax_error(path: Path, error: yaml.YAMLError) -> InputError:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return InputError(f"{path}, line {error.problem_mark.line + 1}: {error.problem}")
    return InputError(f"{path}: {str(error).splitlines()[0]}")


def load_config(path: Path, text: str) -> DictConfig:
    """Return `text`, the content of the file at `path`, with its values typed as Hydra types them."""
    try:
        config = OmegaConf.load(StringIO(text))
    except yaml.YAMLError as error:
        raise _syntax_error(path, error) from None
    except (OSError, ValueError, OmegaConfBaseException) as error:
        raise InputError(f"{path}: {str(error).splitlines()[0]}") from None
    if not isinstance(config, DictConfig):
        raise InputError(f"{path}: expected lines of `key: value`, not a list")
    return config


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text, so that an arm named `off` keeps its name, and refuses a repeated key."""

    yaml_implicit_resolvers = {  # noqa: RUF012 (PyYAML's own class attribute)
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value} is given twice", key.start_mark)
                seen.add(key.value)
        return node


def load_as_text(path: Path, text: str) -> Any:
    """Return the mappings and lists in `text`, the content of `path`, with every scalar as text or None."""
    try:
        return yaml.load(text, _TextLoader)
    except yaml.YAMLError as error:
        raise _syntax_error(path, error) from None
