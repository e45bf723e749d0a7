"""Columns and values in words, for tables and figures."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from cwcc.analysis.settings import KINDS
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
    "batch_size": ("batch size", "Batch size"),
    "model.gamma": ("γ", "Initial scale γ"),
    "optimizer.kind": ("optimizer", "Optimizer"),
    "optimizer.lr": ("lr", "Learning rate"),
    "task.kind": ("task", "Task"),
    "task.train": ("train file", "Training file"),
    "task.test": ("test file", "Test file"),
    "numerics": ("numerics", "Numerics version"),
    "budget": ("budget", "Budget Σλ"),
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
    ("optimizer.clip", "–"): "no clipping",
}
_MEANT_IF_UNSET = ("task.seed", "optimizer.clip")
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
    kinds = runs.loc[runs[column].notna()].get("intervention.kind", pd.Series()).unique()
    if len(kinds) != 1 or column == "intervention.kind":
        return axis_name(column)
    name = describe({"intervention.kind": kinds[0]})
    return axis_name(column).replace("the intervention", name).replace("Intervention", name)


def value_text(value: Any, column: str = "") -> str:
    """Return a value of the named column as people write it, such as `5,000` or `AdamW`."""
    if pd.isna(value):
        return "= seed" if column == "task.seed" else MISSING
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


def seed_counts(counts: Sequence[int]) -> str:
    """Return how many seeds the groups have, as `3 seeds` or `12 to 24 seeds`."""
    low, high = min(counts, default=0), max(counts, default=0)
    return count(high, "seed") if low == high else f"{low} to {high} seeds"


def listed(items: Sequence[str], most: int = 12) -> str:
    """Return the items with commas between them. Those past `most` are only counted."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(printable, items[:most])) + rest or "none"
