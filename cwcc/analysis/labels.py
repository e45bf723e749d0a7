"""Columns and values in words, for tables and figures."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from cwcc.analysis.settings import KINDS, codes, identify, with_companions, without_plain_arms
from cwcc.sweep.text import count as count

# column: its short name, and its name on an axis
_NAMES = {
    "schedule.kind": ("schedule", "Schedule"),
    "schedule.start": ("onset", "Step at which the window opens"),
    "schedule.width": ("width", "Window width (steps)"),
    "schedule.strength": ("λ", "Decay strength λ"),
    "intervention.kind": ("intervention", "Intervention"),
    "intervention.start": ("intervention onset", "Step at which the intervention begins"),
    "intervention.width": ("intervention width", "Intervention width (steps)"),
    "intervention.strength": ("intervention strength", "Intervention strength"),
    "intervention.targets": ("targets", "Intervention targets"),
    "optimizer.lr_schedule": ("lr schedule", "Learning-rate schedule"),
    "optimizer.clip": ("clip", "Largest gradient norm"),
    "optimizer.weight_decay": ("background decay", "Background weight decay"),
    "intervention.examples": ("withheld", "Examples withheld"),
    "optimizer.min_lr": ("final lr", "Final learning rate"),
    "model.token_scale": ("token scale", "Scale of the token embeddings"),
    "model.position_scale": ("position scale", "Scale of the position embeddings"),
    "model.init": ("initial weights", "Initial weights"),
    "init_seed": ("weights' seed", "Seed of the initial weights"),
    "batch_seed": ("batches' seed", "Seed of the batches"),
    "grad_norm": ("gradient norm", "Gradient norm"),
    "steps": ("steps", "Steps of training"),
    "batch_size": ("batch size", "Batch size"),
    "model.gamma": ("γ", "Initial scale γ"),
    "optimizer.kind": ("optimizer", "Optimizer"),
    "optimizer.lr": ("lr", "Learning rate"),
    "task.kind": ("task", "Task"),
    "task.train": ("train file", "Training file"),
    "task.test": ("test file", "Test file"),
    "numerics": ("numerics", "Numerics version"),
    "budget": ("budget", "Budget of decay"),
    "arm": ("arm", "Arm"),
    "step": ("step", "Step"),
    "train_acc": ("train acc", "Training accuracy"),
    "ood_acc": ("OOD acc", "Held-out (OOD) accuracy"),
    "ood_token_acc": ("OOD token acc", "OOD token accuracy"),
    "train_loss": ("train loss", "Training loss"),
    "ood_loss": ("OOD loss", "OOD loss"),
    "condensation": ("condensation", "Condensation"),
    "bridge": ("bridge", "Bridge alignment"),
    "weight_norm_sq": ("weight norm²", "Squared weight norm"),
}
_OPTIMIZERS = {"adamw": "AdamW", "sgd": "SGD", "muon": "Muon"}
_SPEAK_FOR_THEMSELVES = (*KINDS, "optimizer.kind", "task.kind", "task.train")
_PHRASES = {
    ("schedule.kind", "none"): "no decay",
    ("schedule.kind", "constant"): "constant decay",
    ("intervention.kind", "none"): "no intervention",
    ("intervention.kind", "lr"): "scaled lr",
    ("intervention.kind", "own"): "custom intervention",
    ("model.init", "–"): "from scratch",
    ("optimizer.clip", "–"): "no clipping",
}
_MEANT_IF_UNSET = ("task.seed", "init_seed", "batch_seed", "optimizer.clip", "model.init")
MISSING = "–"


def printable(text: object) -> str:
    """Return the text on one line, with no control character that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def short_name(column: str) -> str:
    """Return a column's name for a table's heading."""
    return _NAMES[column][0] if column in _NAMES else printable(column)


def axis_name(column: str) -> str:
    """Return a column's name for a figure's axis."""
    return _NAMES[column][1] if column in _NAMES else printable(column)


def swept_name(column: str, runs: pd.DataFrame) -> str:
    """Return `axis_name` for a setting that `runs` swept. If one intervention alone has it, that is named."""
    kinds = set(runs.dropna(subset=column).get("intervention.kind", []))
    if len(kinds) != 1 or column == "intervention.kind":
        return axis_name(column)
    name = describe({"intervention.kind": kinds.pop()})
    return axis_name(column).replace("the intervention", name).replace("Intervention", name)


def value_text(value: Any, column: str = "") -> str:
    """Return a value of the named column as people write it, such as `5,000` or `AdamW`."""
    if pd.isna(value):
        return "= seed" if column.endswith("seed") else MISSING
    if pd.api.types.is_bool(value):
        return str(bool(value)).lower()
    if pd.api.types.is_integer(value):
        return str(value) if column.endswith("seed") else f"{value:,}"
    if pd.api.types.is_float(value):
        return f"{value:,.0f}" if float(value).is_integer() and abs(value) < 1e9 else f"{value:.6g}"
    return _OPTIMIZERS.get(value, value) if column == "optimizer.kind" else printable(value)


def _setting_text(column: str, value: Any) -> str:
    text = value_text(value, column)
    if column in _SPEAK_FOR_THEMSELVES or (column, text) in _PHRASES:
        return _PHRASES.get((column, text), text)
    plain = column == "seed" or column.endswith((".start", ".width"))
    return f"{short_name(column)} {text}" if plain else f"{short_name(column)} = {text.removeprefix('= ')}"


def describe(settings: Mapping[str, Any], separator: str = ", ") -> str:
    """Return settings in words, such as `window, onset 5,000, γ = 0.8`."""
    if settings.get("schedule.kind") == "none" and settings.get("optimizer.weight_decay"):
        settings = {**settings, "schedule.kind": None}  # "no decay" would be untrue
    present = (item for item in settings.items() if not pd.isna(item[1]) or item[0] in _MEANT_IF_UNSET)
    return separator.join(_setting_text(*item) for item in present)


def describe_each(runs: pd.DataFrame, keys: Sequence[str], separator: str = ", ") -> list[str]:
    """Return each run's settings `keys` in words."""
    return [describe({key: run[key] for key in keys}, separator) for run in runs.to_dict("records")]


def _values_and_owners(runs: pd.DataFrame, key: str, candidates: Iterable[str]) -> list[str]:
    """Return each value of `key` in words, with the value of the first of `candidates` that decides it."""
    table = pd.DataFrame({"value": describe_each(runs, [key])}, dtype=object)
    for name in candidates:
        table["owner"] = describe_each(runs, [name])
        present = table[table["value"] != ""].drop_duplicates()
        if present["owner"].all() and present["owner"].is_unique:
            owners = present.groupby("value", sort=False)["owner"].agg(list)
            return [f"{value} ({listed(its, 3)})" for value, its in owners.items()]
    return [value for value in table["value"].unique() if value]


def other_differences(runs: pd.DataFrame, named: Iterable[str]) -> str:
    """Return a sentence with the settings in which `runs` differ besides those `named`, or nothing.

    Each value is followed by the runs that have it, as in `lr = 0.003 (AdamW), lr = 0.1 (SGD)`. A setting
    that only some runs have, as only SGD has a momentum, does not count.
    """
    runs, keys = identify(runs.drop_duplicates("run_id") if "run_id" in runs else runs)
    runs, named = runs.groupby(codes(runs, keys)).head(1), list(runs.filter(named))
    among = dict.fromkeys(keys, runs)
    for kind in set(KINDS) & set(keys):
        among[kind] = runs.dropna(subset=named[:1])  # a baseline's label has its kind
    if "budget" in runs:  # of alike windows, a falling rate or the run's end weakens some
        alike = codes(runs, list(runs.filter(["schedule.kind", "schedule.strength", "schedule.width"])))
        among["budget"] = runs[runs["budget"].groupby(alike).transform("nunique") > 1]
    said = {"arm", *with_companions(named)}
    if "arm" in named and "arm" not in without_plain_arms(runs):
        said.add("schedule.kind")
    parts = []
    for key in (key for key in among if key not in said):
        values = _values_and_owners(
            among[key], key, [name for name in (*named, *KINDS) if name in keys and name != key]
        )
        if len(values) > 1:
            parts.append(listed(values, 6))
    return f"The runs also differ in: {'; '.join(parts)}." if parts else ""


def score_text(value: float) -> str:
    """Return a score to two decimals, or to two digits if that would show it as 0."""
    if pd.isna(value):
        return MISSING
    return f"{value:.2g}" if 0 < abs(value) < 0.005 else f"{value:,.2f}"


def interval_text(low: float, high: float) -> str:
    """Return an interval as in `[0.41, 0.80]`."""
    return MISSING if pd.isna(low) else f"[{score_text(low)}, {score_text(high)}]"


def seed_counts(counts: Sequence[int]) -> str:
    """Return how many seeds the groups have, as `3 seeds` or `12 to 24 seeds`."""
    low, high = min(counts, default=0), max(counts, default=0)
    return count(high, "seed") if low == high else f"{low} to {high} seeds"


def listed(items: Sequence[str], most: int = 12, separator: str = ", ") -> str:
    """Return the items with commas between them. Those past `most` are only counted."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return separator.join(map(printable, items[:most])) + rest or "none"
