"""What the native engine can run. A setting that is not listed here sends a run to another engine."""

from cwcc.custom.parts import TARGET
from cwcc.engines.native.binding import KERNELS
from cwcc.spec import HYBRID, RunSpec

_RUN = "seed init_seed batch_seed steps batch_size eval_every engine device numerics task schedule metrics"
# For each part, the settings that it may have.
_PARTS = {
    "model": "depth dim heads causal attention_bias tied_head init "
    "gamma output_scale token_scale position_scale",
    "optimizer": "kind lr warmup betas eps momentum lr_schedule lr_steps min_lr clip weight_decay",
    "intervention": "kind start width strength targets examples",
    "decay": "mode targets",
}
# The kinds and modes that they may name.
_KINDS = {
    *("adamw", "sgd", "coupled", "decoupled", "shrink", "cautious"),
    *("lr", "label_noise", "reshuffle", "withhold", *KERNELS),
}
_ADVICE = "runs on engine=torch; engine=auto chooses for you"


def unsupported(spec: RunSpec, engine: str = "native") -> str | None:
    """Return why `engine` cannot train `spec` on any machine, or None if it can.

    A setting that was `added` later counts only when it is used, since only then is it in the identity.
    """
    if engine == "torch":
        return None
    if spec.device != "cpu":
        return f"it runs on the CPU only; use engine=torch with device={spec.device}"
    for part, settings in spec.identity().items():
        in_torch = engine == HYBRID and part in ("optimizer", "intervention", "decay")
        if in_torch or part in _RUN.split() or part.startswith("revised "):
            continue
        if part not in _PARTS or TARGET in settings:
            return f"a custom {part} {_ADVICE}"
        for name, value in settings.items():
            if name not in _PARTS[part].split() or (name in ("kind", "mode") and value not in _KINDS):
                return f"{part}.{name}={value} {_ADVICE}".replace(".kind", "")
    return None
