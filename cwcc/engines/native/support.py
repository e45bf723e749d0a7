"""What the native engine can run. A setting that is not listed here sends a run to another engine."""

from collections.abc import Iterator, Mapping
from typing import Any

from cwcc.custom.parts import TARGET
from cwcc.engines.native.binding import KERNELS
from cwcc.spec import HYBRID, RunSpec

# Settings, or whole parts, that may have any value.
ANY_VALUE = {
    *("seed", "steps", "batch_size", "eval_every", "engine", "numerics", "task", "schedule", "metrics"),
    *(
        "init_seed",
        "batch_seed",
        "model.token_scale",
        "model.position_scale",
        "model.init",
        "optimizer.min_lr",
    ),
    *("model.depth", "model.dim", "model.heads", "model.gamma", "model.output_scale"),
    *("model.causal", "model.attention_bias", "model.tied_head"),
    *("optimizer.lr", "optimizer.warmup", "optimizer.betas", "optimizer.eps", "optimizer.momentum"),
    *("optimizer.lr_schedule", "optimizer.lr_steps", "optimizer.clip", "optimizer.weight_decay"),
    *("intervention.start", "intervention.width", "intervention.strength", "intervention.targets"),
    *("intervention.examples", "decay.targets", "revised schedule", "revised intervention"),
}
ONLY_VALUES = {
    "device": ("cpu",),
    "optimizer.kind": ("adamw", "sgd"),
    "decay.mode": ("coupled", "decoupled", "shrink", "cautious"),
    "intervention.kind": ("lr", "label_noise", "reshuffle", "withhold", *KERNELS),
}


def unsupported(spec: RunSpec, engine: str = "native") -> str | None:
    """Return why `engine` cannot train `spec` on any machine, or None if it can.

    A setting that was `added` later counts only when it is used, since only then is it in the identity.
    """
    if engine == "torch":
        return None
    settings = spec.identity()
    if engine == HYBRID:  # the update is torch's
        for part in ("optimizer", "intervention", "decay", "revised optimizer"):
            settings.pop(part, None)
    return next(_objections(settings), None)


def _objections(settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in settings.items():
        key = prefix + name
        if key in ANY_VALUE or value in ONLY_VALUES.get(key, ()):
            continue
        if key == "device":
            yield f"it runs on the CPU only; use engine=torch with device={value}"
        elif not isinstance(value, Mapping):
            yield f"{key.removesuffix('.kind')}={value} runs on engine=torch, or use engine=auto"
        elif TARGET in value:
            yield f"a custom {key} runs on engine=torch, or use engine=auto"
        else:
            yield from _objections(value, f"{key}.")
