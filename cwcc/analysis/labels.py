"""Columns and values in words, for tables and figures."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from cwcc.analysis.settings import KINDS, SEEDS, codes, identify, with_companions
from cwcc.sweep.text import count as count

MISSING = "–"

_SHORT = {
    "schedule.start": "onset",
    "schedule.width": "width",
    "schedule.strength": "λ",
    "intervention.start": "intervention onset",
    "optimizer.weight_decay": "background decay",
    "model.gamma": "γ",
    "model.init": "initial weights",
    "weight_norm_sq": "weight norm²",
}
_ON_AN_AXIS = {
    "schedule.start": "Step at which the window opens",
    "schedule.width": "Window width (steps)",
    "schedule.strength": "Decay strength λ",
    "intervention.start": "Step at which the intervention begins",
    "model.gamma": "Initial scale γ",
    "ood_acc": "Held-out (OOD) accuracy",
}
_PHRASES = {
    ("schedule.kind", "none"): "no decay",
    ("schedule.kind", "constant"): "constant decay",
    ("intervention.kind", "none"): "no intervention",
    ("intervention.kind", "lr"): "scaled lr",
    ("optimizer.clip", MISSING): "no clipping",
    ("model.init", MISSING): "from scratch",
}
_OPTIMIZERS = {"adamw": "AdamW", "sgd": "SGD", "muon": "Muon"}


def printable(text: object) -> str:
    """Return the text on one line, with no control character that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def short_name(column: str) -> str:
    """Return a column's name for a table's heading, such as `token scale` for `model.token_scale`."""
    name = column.removesuffix(".kind").removeprefix("model.").removeprefix("optimizer.")
    return _SHORT.get(column) or printable(name).replace("ood_", "OOD ").replace("_", " ")


def axis_name(column: str) -> str:
    """Return a column's name for a figure's axis."""
    name = short_name(column).replace("$", r"\$")
    return _ON_AN_AXIS.get(column) or name[:1].upper() + name[1:]


def value_text(value: Any, column: str = "") -> str:
    """Return a value of the named column as people write it, such as `5,000` or `AdamW`."""
    if pd.isna(value):
        return "= seed" if column in SEEDS else MISSING
    if pd.api.types.is_bool(value):
        return str(value).lower()
    if pd.api.types.is_number(value):
        return f"{value:,.0f}" if abs(value) < 1e12 and value % 1 == 0 else f"{value:.6g}"
    return _OPTIMIZERS.get(value, value) if column == "optimizer.kind" else printable(value)


def _setting_text(column: str, value: Any) -> str:
    """Return one setting in words, or nothing if the run has no such setting."""
    text = value_text(value, column)
    if (column, text) in _PHRASES or text == MISSING:
        return _PHRASES.get((column, text), "")
    if column == "arm" or column.endswith(".kind"):
        return text
    return f"{short_name(column)} = {text.removeprefix('= ')}"


def describe(settings: Mapping[str, Any], separator: str = ", ") -> str:
    """Return settings in words, such as `window, onset = 5,000, γ = 0.8`."""
    if settings.get("schedule.kind") == "none" and settings.get("optimizer.weight_decay"):
        settings = {**settings, "schedule.kind": None}  # "no decay" would be untrue
    return separator.join(filter(None, map(_setting_text, settings, settings.values())))


def describe_each(runs: pd.DataFrame, keys: Sequence[str], separator: str = ", ") -> list[str]:
    """Return each run's settings `keys` in words."""
    return [describe({key: run[key] for key in keys}, separator) for run in runs.to_dict("records")]


def _values(runs: pd.DataFrame, key: str, owners: Iterable[str]) -> list[str]:
    """Return each value of `key` in words, with the values of the first of `owners` that decides it."""
    table = pd.DataFrame({"value": describe_each(runs, [key])}, dtype=object)
    for owner in owners:
        pairs = table.assign(owner=describe_each(runs, [owner])).query("value != ''").drop_duplicates()
        if owner != key and all(pairs["owner"]) and pairs["owner"].is_unique:
            return [
                f"{value} ({listed(list(its), 3)})"
                for value, its in pairs.groupby("value", sort=False)["owner"]
            ]
    return list(filter(None, table["value"].unique()))


def other_differences(runs: pd.DataFrame, named: Iterable[str]) -> str:
    """Return a sentence with the settings in which `runs` differ besides those `named`, or nothing.

    Each value is followed by the runs that have it, as in `lr = 0.003 (AdamW), lr = 0.1 (SGD)`. A setting
    that only some runs have, as only SGD has a momentum, does not count.
    """
    runs, keys = identify(runs.drop_duplicates("run_id") if "run_id" in runs else runs)
    runs, said = runs.groupby(codes(runs, keys)).head(1), {"arm", *with_companions(named)}
    if "schedule.start" in said or "arm" in named:  # the baselines' labels say their schedule
        said.add("schedule.kind")
    among = dict.fromkeys(keys, runs)
    if "budget" in runs:  # of alike windows, a falling rate or the run's end weakens some
        alike = codes(runs, list(runs.filter(regex="^schedule.(kind|strength|width)")))
        among["budget"] = runs[runs["budget"].groupby(alike).transform("nunique") > 1]
    owners = [key for key in (*named, *KINDS) if key in keys]
    found = [_values(rows, key, owners) for key, rows in among.items() if key not in said]
    text = "; ".join(listed(values, 6) for values in found if len(values) > 1)
    return text and f"The runs also differ in: {text}."


def score_text(value: float) -> str:
    """Return a score to two decimals, or to two digits if that would show it as 0."""
    return f"{value:.2g}" if 0 < abs(value) < 0.005 else f"{value:,.2f}".replace("nan", MISSING)


def interval_text(low: float, high: float) -> str:
    """Return an interval as in `[0.41, 0.80]`."""
    return MISSING if pd.isna(low) else f"[{score_text(low)}, {score_text(high)}]"


def listed(items: Sequence[str], most: int = 12, separator: str = ", ") -> str:
    """Return the items with commas between them. Those past `most` are only counted."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return separator.join(map(printable, items[:most])) + rest or "none"
