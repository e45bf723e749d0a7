"""From the overrides typed after `cwcc theory` to a run spec. A key that would change nothing is refused."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cwcc.config.request import read_spec
from cwcc.errors import InputError
from cwcc.spec import RunSpec

PROBLEM_KEYS = (
    "seed",
    "model.gamma",
    "model.dim",
    "task.keys",
    "task.anchors",
    "task.train_share",
    "task.seed",
)
FLOW_KEYS = (*PROBLEM_KEYS, "steps", "optimizer.lr", "schedule", "schedule.*", "output_dir")

# The Transformer's η = 0.003 would barely start this flow, and its λ would swamp the loss.
FLOW_LR = 1.0
FLOW_STRENGTH = 8e-4
GAMMAS = {"paper": 0.8, "repaired": 0.15}


def key_of(override: str) -> str:
    """Return the key that an override sets."""
    return override.partition("=")[0].lstrip("+~")


def value_of(key: str, overrides: Sequence[str]) -> str | None:
    """Return the last value that `overrides` give to `key`, as text, or None."""
    typed = [word.partition("=")[2].strip("'\"") for word in overrides if key_of(word) == key]
    return typed[-1] if typed else None


def output_dir(overrides: Sequence[str]) -> Path:
    """Return the outputs directory that `overrides` name."""
    return Path(value_of("output_dir", overrides) or "outputs").expanduser()


def config_spec(overrides: Sequence[str]) -> RunSpec:
    """Return the one run that `overrides` describe, without touching its outputs directory."""
    return read_spec([word for word in overrides if key_of(word) != "output_dir"])


def stylized_spec(overrides: Sequence[str], keys: Sequence[str], defaults: Mapping[str, object]) -> RunSpec:
    """Return the run that `overrides` describe on top of `defaults`. They may set only `keys`."""
    typed = {key_of(word) for word in overrides}
    for key in sorted(typed):
        if key not in keys and f"{key.split('.')[0]}.*" not in keys:
            raise InputError(f"{key!r} has no effect here; this command reads {', '.join(keys)}")
    # The stylized models have no heads, so any model.dim will do.
    unset = {key: value for key, value in {"model.heads": 1, **defaults}.items() if key not in typed}
    return config_spec([*(f"{key}={value}" for key, value in unset.items()), *overrides])


def flow_spec(overrides: Sequence[str], model: str) -> RunSpec:
    """Return the run that `overrides` describe, with the defaults of the stylized `model`."""
    defaults: dict[str, object] = {"model.gamma": GAMMAS[model], "optimizer.lr": FLOW_LR}
    if value_of("schedule", overrides) in (None, "window"):
        defaults |= {"schedule.start": "25%", "schedule.width": "25%"}
        if value_of("schedule.budget", overrides) is None:
            defaults["schedule.strength"] = FLOW_STRENGTH
    return stylized_spec(overrides, FLOW_KEYS, defaults)
