"""What the native engine can run. A setting that is not listed here sends a run to the torch engine."""

from collections.abc import Iterator, Mapping
from typing import Any

from cwcc.custom.parts import TARGET
from cwcc.engines.native.binding import KERNELS
from cwcc.spec import RunSpec

# Settings, or whole parts, that may have any value.
ANY_VALUE = {
    *("seed", "steps", "batch_size", "eval_every", "engine", "numerics", "task", "schedule", "metrics"),
    *("model.depth", "model.dim", "model.heads", "model.gamma", "model.output_scale"),
    *("model.causal", "model.attention_bias", "model.tied_head"),
    *("optimizer.lr", "optimizer.warmup", "optimizer.betas", "optimizer.eps", "optimizer.momentum"),
    *("optimizer.lr_schedule", "optimizer.lr_steps", "optimizer.clip", "optimizer.weight_decay"),
    *("intervention.start", "intervention.width", "intervention.strength", "intervention.targets"),
    "decay.targets",
}
ONLY_VALUES = {
    "device": ("cpu",),
    "optimizer.kind": ("adamw", "sgd"),
    "decay.mode": ("coupled", "decoupled", "shrink", "cautious"),
    "intervention.kind": ("lr", "label_noise", *KERNELS),
}


def unsupported(spec: RunSpec) -> str | None:
    """Return why the native engine cannot train `spec` on any machine, or None if it can.

    A setting that was `added` later counts only when it is used, since only then is it in the identity.
    """
    return next(_objections(spec.identity()), None)


def _objections(settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in settings.items():
        key = prefix + name
        if key in ANY_VALUE or value in ONLY_VALUES.get(key, ()):
            continue
        if key == "device":
            yield f"it runs on the CPU only; use engine=torch with device={value}"
        elif not isinstance(value, Mapping):
            yield f"{key.removesuffix('.kind')}={value} runs on engine=torch"
        elif TARGET in value:
            yield f"a custom {key} runs on engine=torch"
        else:
            yield from _objections(value, f"{key}.")
