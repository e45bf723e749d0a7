"""The arguments of `cwcc.run`, as the words of the command line that means the same."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from cwcc.config.keys import flatten, list_depth, takes_text
from cwcc.config.overrides import depth, literal
from cwcc.errors import InputError


def _plain(value: Any) -> Any:
    """Return a path as text, and a range or NumPy's array or number as Python's own list or number."""
    return os.fspath(value) if isinstance(value, os.PathLike) else np.asarray(value).tolist()


def _word(name: str, value: Any) -> str:
    key = name.lstrip("+")
    if key == "seeds":  # as in a preset: a count of seeds, or what `seed` takes
        return _word("seed", range(value) if isinstance(value, int) else value)
    if isinstance(value, range) and not list_depth(key):
        return f"{name}=range({value.start},{value.stop},{value.step})"
    try:
        value = json.loads(json.dumps(value, default=_plain))
    except ValueError:  # `_plain` gave it back unchanged
        raise InputError(
            f"{key} must be a number, text, or a list of them, not a {type(value).__name__}"
        ) from None
    if isinstance(value, str) and not (takes_text(key) or key.startswith("hydra")):
        return f"{name}={value}"
    if depth(value) <= list_depth(key) or key.startswith("hydra"):
        return f"{name}={literal(value)}"
    if not value:
        raise InputError(f"{key} has no value")
    return f"{name}={','.join(map(literal, value))}"


def words_of(arguments: Iterable[str | Mapping[str, Any]]) -> Iterator[str]:
    """Yield a word for each string of `arguments`, and one for each key of a mapping among them."""
    for argument in arguments:
        if isinstance(argument, Mapping):
            yield from (_word(key, value) for key, value in flatten(argument).items())
        elif not isinstance(argument, str):
            raise InputError(f"cwcc.run takes strings and dicts, not a {type(argument).__name__}")
        elif argument.startswith("-") and "=" not in argument:
            yield from argument.split(" ", 1)
        elif re.fullmatch(r"[^\s'\"]+=[^\s'\"]+( +[\w+~./]+=\S+)+", argument):
            raise InputError(f"{argument!r} holds several overrides: give each as a string of its own")
        else:
            yield argument
