"""Turns `model.init`, a file of weights or `RUN_ID@STEP`, into the weights themselves."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from cwcc.engines.selection import require_engines
from cwcc.engines.trainer import Trainer
from cwcc.errors import InputError
from cwcc.spec import NUMERICS_VERSION, ModelSpec, RunSpec
from cwcc.spec.weights import Arrays, parameter_shapes
from cwcc.store import Store
from cwcc.store.checkpoints import checkpoint_name
from cwcc.store.files import names
from cwcc.tasks import Task

_RUN = re.compile(r"([0-9a-f]{1,16})@(\d+)")
_NOT_A_WEIGHT = re.compile(r"metrics$|moment[12]\.|.*:")  # the rest of a checkpoint


class StartingPoints:
    """Gives the runs of one command their initial weights. Each source is read and checked once."""

    def __init__(self) -> None:
        self._read, self._model = cache(_read), cache(self._checked)

    def resolve(self, spec: RunSpec, root: Path) -> RunSpec:
        """Return `spec` with the weights that its `model.init` names, given its outputs directory `root`."""
        if not isinstance(spec.model, ModelSpec) or spec.model.init is None:
            return spec
        try:
            return replace(spec, model=self._model(spec.model, spec.task, root))
        except InputError as error:
            raise InputError(f"model.init={spec.model.init}: {error}") from None

    def _checked(self, model: ModelSpec, task: Task, root: Path) -> ModelSpec:
        (state, vocabulary), data = self._read(str(model.init), root), task.build()
        weights = {name: value for name, value in state.items() if not _NOT_A_WEIGHT.match(name)}
        shapes = parameter_shapes(model, len(data.vocabulary), data.positions)
        for name in shapes | weights:
            given = list(weights[name].shape) if name in weights else "absent"
            needed = list(shapes[name]) if name in shapes else "absent"
            if given != needed:
                raise InputError(
                    f"{name} is {given} there, and {needed} in this model: "
                    "use the model settings, the vocabulary and the input length that it was trained with"
                )
            if not np.isfinite(weights[name]).all():
                raise InputError(f"{name} is not finite: start from a step before the run diverged")
        if vocabulary not in (None, data.vocabulary):
            raise InputError("that run has another vocabulary, so its token.weight means other words here")
        return model.starting_from({name: value.astype(np.float32) for name, value in weights.items()})


def _read(source: str, root: Path) -> tuple[Arrays, tuple[str, ...] | None]:
    """Return the arrays of `source`, and their vocabulary if it is known."""
    match = _RUN.fullmatch(source)
    if match:
        return _read_run(Store(root), match[1], int(match[2]))
    try:
        return safetensors.numpy.load(Path(source).expanduser().read_bytes()), None
    except OSError as error:
        raise InputError(f"{error.strerror}; give a .safetensors file, or RUN_ID@STEP") from None
    except (SafetensorError, TypeError, KeyError):
        raise InputError("it is not a .safetensors file of float16, float32 or float64 tensors") from None


def _read_run(store: Store, start_of_id: str, step: int) -> tuple[Arrays, tuple[str, ...]]:
    runs = store.runs(name for name in names(store.root / "runs") if name.startswith(start_of_id))
    if len(runs) != 1:
        raise InputError(f"{store.root} has {len(runs)} runs whose id begins so; `cwcc status` lists them")
    (run,) = runs
    if step > run.step:
        raise InputError(f"that run is {run.status} at step {run.step}")
    spec, data = store.with_source(run.spec), store.dataset(run.spec)
    checkpoint = store.nearest_checkpoint(spec, step)
    if checkpoint and checkpoint.step == step:
        return checkpoint.state, data.vocabulary
    # Training is deterministic, so a step between checkpoints is reached by training again.
    if type(spec) is not RunSpec or spec.numerics != NUMERICS_VERSION:
        raise InputError(f"an earlier version trained that run: name its file {checkpoint_name(run.step)}")
    require_engines([spec])
    trainer = Trainer(spec, data)
    if checkpoint:
        trainer.restore(checkpoint.state, checkpoint.step)
    trainer.advance(step)
    return trainer.engine.weights(), data.vocabulary
