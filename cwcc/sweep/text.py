"""Counts, durations, sizes and runs, as messages name them."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

WIDTH = 100  # columns


def count(number: int, noun: str) -> str:
    """Return `number` with its `noun`, as in "1 run" or "1,200 runs"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    """Return `seconds` in the two largest units that they need.

    >>> [duration(seconds) for seconds in (0.2, 59.7, 754, 7500)]
    ['0 s', '1 min 00 s', '12 min 34 s', '2 h 05 min']
    """
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60:,} h {minutes % 60:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def printable(text: str) -> str:
    """Return a user's `text` with every character that a terminal would obey escaped."""
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)


def one_line(error: BaseException) -> str:
    """Return the type of `error` and the first line of its message."""
    return f"{type(error).__name__}: {error}".splitlines()[0]


def table(rows: Iterable[Iterable[object]]) -> str:
    """Return `rows` as aligned text, numbers to the right. The first column is folded to fit `WIDTH`."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else printable(str(cell)) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    first = min(first, max(WIDTH - sum(widths) - 2 * len(widths), 20))
    lines = []
    for name, *numbers in cells:
        head, *rest = textwrap.wrap(name, first or 1, subsequent_indent="  ") or [""]
        lines += ["  ".join([head.ljust(first), *map(str.rjust, numbers, widths)]), *rest]
    return "\n".join(lines)


def _flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    flat = {}
    for key, value in config.items():
        if isinstance(value, Mapping):
            flat.update(_flatten(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = str(value)
    return flat


def labels(configs: Mapping[str, Mapping[str, Any]], *, seeds: bool = True) -> dict[str, str]:
    """Return a label for each of `configs`, by run id: the settings that tell it from the others.

    A setting is compared only among parts of one kind. The seed is always shown, unless `seeds` is false.
    """
    flat = {run_id: _flatten(config) for run_id, config in configs.items()}

    def scope(settings: dict[str, str], key: str) -> tuple[str, str | None]:
        group, _, name = key.partition(".")
        return key, None if name == "kind" else settings.get(f"{group}.kind")

    values = defaultdict(set)
    for settings in flat.values():
        if settings.get("task.seed") == settings["seed"]:
            settings.pop("task.digest", None)  # the examples of a user's own task follow its seed
        for key, value in settings.items():
            follows_seed = key.endswith("seed") and value == settings["seed"]
            values[scope(settings, key)].add(None if follows_seed else value)
    return {
        run_id: " ".join(
            f"{key}={value}"
            for key, value in settings.items()
            if len(values[scope(settings, key)]) > 1 or (seeds and key == "seed")
        )
        for run_id, settings in flat.items()
    }
