"""Which engine trains a run, and whether the run can be trained at all."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

from cwcc.custom.parts import CustomCode, map_code
from cwcc.engines.native import build
from cwcc.engines.native.support import unsupported
from cwcc.errors import InputError, choice
from cwcc.spec import ENGINES, HYBRID, RunSpec
from cwcc.spec.budget import rate_varies, require_partial_decay
from cwcc.spec.interventions import CustomIntervention, Withhold, kept_examples


class EngineChooser:
    """Checks the runs of one command, and settles `engine=auto`. `notices` holds the lines to show."""

    def __init__(self) -> None:
        self.notices: dict[str, None] = {}  # an ordered set
        self.own_metrics: dict[str, float] = {}  # what the user's metrics gave in the trials, by column
        self._build_obstacle = cache(build.obstacle)
        self._check_withheld = cache(lambda task, pattern: len(kept_examples(task.build(), pattern)))
        self._tried: dict[str, dict[CustomCode, CustomCode]] = {}

    def choose(
        self, spec: RunSpec, requested: str, finished: Callable[[RunSpec], bool] = lambda _: False
    ) -> RunSpec:
        """Return `spec` ready to train on the engine that `requested` means, or raise `InputError`.

        `auto` means the fastest engine that supports the spec and can be built here. It need not be built
        for a run that is `finished` already.
        """
        choice("engine", requested, ("auto", *ENGINES, HYBRID))
        require_partial_decay(spec)
        if isinstance(spec.intervention, Withhold):
            self._check_withheld(spec.task, spec.intervention.examples)
        if spec.trains_with_own_code or spec.metrics.named:
            spec = self._try(spec)
        if requested != "auto":
            return require_support(_on(spec, requested))
        engine = next(each for each in ("native", HYBRID, "torch") if not unsupported(spec, each))
        spec = _on(spec, engine)
        obstacle = engine != "torch" and self._build_obstacle(spec.transformer)
        if obstacle and not finished(spec):
            self.notices[f"Using the slower torch engine: {obstacle}"] = None
            return _on(spec, "torch")
        return spec

    def _try(self, spec: RunSpec) -> RunSpec:
        """Try each combination of a user's code once, and put what the trial found into the run's id."""
        from cwcc.engines.torch.trial import shrinks_weights, try_code  # it imports torch

        task = {key: value for key, value in spec.task.to_dict().items() if key not in ("seed", "digest")}
        code = [getattr(part, "code", part.kind) for part in (spec.optimizer, spec.intervention)]
        targets = spec.decay.targets, getattr(spec.intervention, "targets", None)
        asked = spec.optimizer.weight_decay > 0, rate_varies(spec), spec.device, shrinks_weights(spec)
        onset = spec.intervention.window.start if isinstance(spec.intervention, CustomIntervention) else 0
        name = repr([spec.model, task, code, spec.metrics, targets, asked, onset])
        if name not in self._tried:
            device = "cpu" if _missing_device(spec) else spec.device  # a login node may lack it
            self._tried[name] = try_code(replace(spec, device=device), self.notices, self.own_metrics)
        return map_code(spec, self._tried[name].__getitem__)


def _on(spec: RunSpec, engine: str) -> RunSpec:
    return spec if spec.engine == engine else replace(spec, engine=engine)


def _missing_device(spec: RunSpec) -> bool:
    if spec.device == "cpu":
        return False
    import torch  # only now, because it takes seconds

    # Older versions of torch have `is_available` for MPS in `torch.backends` alone.
    return not (torch.cuda if spec.device == "cuda" else torch.backends.mps).is_available()


def require_support(spec: RunSpec) -> RunSpec:
    """Return `spec`, or raise `InputError` if its engine cannot train it on any machine."""
    objection = unsupported(spec, spec.engine)
    if objection:
        raise InputError(f"engine={spec.engine} cannot be used: {objection}")
    return spec


def require_engines(specs: Iterable[RunSpec]) -> None:
    """Raise `InputError` unless this machine can train each of `specs` on the engine and device it names."""
    different = {(spec.engine, spec.device, spec.model, spec.optimizer.kind): spec for spec in specs}
    for spec in map(require_support, different.values()):
        if _missing_device(spec):
            raise InputError(f"device={spec.device}: torch finds no such device; use device=cpu")
        obstacle = spec.engine != "torch" and build.obstacle(spec.transformer)
        if obstacle:
            raise InputError(f"engine={spec.engine} cannot be used: {obstacle}")
