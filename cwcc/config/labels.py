"""What a sweep is called, and what it is judged by. None of this is in a run's id."""

import re
from collections.abc import Mapping
from typing import Any

from cwcc.config.keys import suggestion
from cwcc.config.specs import read_value
from cwcc.errors import InputError, number
from cwcc.spec import RunSpec
from cwcc.sweep.sweep import Member

LABELS = ("name", "tags", "metric", "margin")
# The columns that `cwcc.engines.metrics` gives every run.
COLUMNS = ("train_loss", "train_acc", "ood_loss", "ood_acc", "weight_norm_sq", "condensation", "bridge")


def _label(key: str, text: Any) -> str:
    if not isinstance(text, str) or not text.strip() or re.search(r"[\x00-\x1f\x7f]", text):
        raise InputError(f"{key} must be a word or a line of text, not {text!r}")
    return text


def _require_metric(metric: str, spec: RunSpec) -> None:
    """Raise `InputError` unless the run `spec` records `metric`. The user's NAME may give NAME_KEY."""
    column, own = metric.removeprefix("-"), [name for name, _ in spec.metrics.named]
    layers = [f"condensation_{layer + 1}" for layer in range(getattr(spec.model, "depth", 0))]
    tests = [f"{name}_{score}" for name in getattr(spec.task, "tests", ()) for score in ("acc", "loss")]
    columns = [*COLUMNS, *layers, *tests, *own]
    if column == "ood_token_acc" and spec.task.build().sequences:
        return
    if column not in columns and not column.startswith(tuple(f"{name}_" for name in own)):
        hint = suggestion(column, columns) or f"choose from {', '.join(columns)}, or add it with +metrics"
        raise InputError(f"metric={metric} is not measured in every run; {hint}")


def read_labels(shared: Mapping[str, Any], members: tuple[Member, ...]) -> dict[str, Any]:
    """Return the fields of a `Sweep` that label it, from the values that its `members` share."""
    name, tags, metric, margin = (read_value(key, shared[key]) for key in LABELS)
    tags = [tags] if isinstance(tags, str) else tags or []
    specs = [member.spec for member in members]
    if metric is None:
        metric = specs[0].task.metric
    else:
        for spec in {(spec.task, spec.model, spec.metrics): spec for spec in specs}.values():
            _require_metric(metric, spec)
    return {
        "name": None if name is None else _label("name", name),
        "tags": tuple(dict.fromkeys(_label("each of tags", tag) for tag in tags)),
        "metric": metric,
        "margin": None if margin is None else number("margin", margin, positive=True),
    }
