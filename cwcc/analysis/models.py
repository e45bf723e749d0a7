"""A run's model at any step. Training is deterministic, so a step between checkpoints is trained again."""

import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from cwcc.analysis.load import LoadWarning, metrics_frame
from cwcc.analysis.selection import Directory, Found, completed
from cwcc.engines.selection import require_engines
from cwcc.engines.trainer import INCOMPLETE, Trainer
from cwcc.errors import InputError, whole
from cwcc.spec import RunSpec
from cwcc.spec.interventions import CustomIntervention
from cwcc.store import Checkpoint, Run, Store
from cwcc.store.checkpoints import checkpoint_name, read_checkpoint
from cwcc.store.files import Unreadable, names
from cwcc.tasks import Dataset

if TYPE_CHECKING:
    from torch import nn


def find_run(directory: Directory, run_id: str) -> tuple[Store, Run]:
    """Return the store in `directory`, and the one run in it whose id begins with `run_id`."""
    store = Store.open(directory)
    run = store.run(completed(str(run_id), names(store.root / "runs"), "run", store.root))
    if run is None:
        raise InputError(f"run {run_id} has no readable record. {' '.join(store.skipped)}")
    return store, run


def _runnable(spec: RunSpec) -> RunSpec:
    """The run's own engine and device give its own bits. Without them, the torch engine comes close."""
    try:
        require_engines([spec])
    except InputError:
        return replace(spec, engine="torch", device="cpu")
    return spec


def _checkpoint(store: Store, run: Run, step: int) -> Checkpoint | None:
    """The run's own file comes first: it is found even without the trunks, or under older numerics."""
    with suppress(FileNotFoundError, Unreadable):
        return read_checkpoint(store.run_directory(run.run_id) / checkpoint_name(step))
    return store.nearest_checkpoint(run.spec, step)


def _models(store: Store, run: Run, steps: list[int]) -> Iterator[tuple[int, "nn.Module"]]:
    from cwcc.engines.torch.custom import module_at

    spec, dataset = store.with_source(run.spec), store.dataset(run.spec)
    recorded = metrics_frame([Found(store, run)]).set_index("step")["weight_norm_sq"].dropna()
    trainer, may_alter = None, isinstance(spec.intervention, CustomIntervention)
    for step in steps:
        checkpoint = _checkpoint(store, run, step)
        if checkpoint and checkpoint.step == step and not (may_alter and INCOMPLETE in checkpoint.state):
            module = module_at(spec, dataset, checkpoint.state)
        else:
            trainer = trainer or Trainer(_runnable(spec), dataset)
            if checkpoint and checkpoint.step > trainer.step:
                trainer.restore(checkpoint.state, checkpoint.step)
            trainer.advance(step)
            module = trainer.engine.altered_model() or module_at(spec, dataset, trainer.state())
        norm = sum(float(value.detach().double().square().sum()) for value in module.parameters())
        if step in recorded and not math.isclose(norm, recorded[step], rel_tol=1e-9):
            text = f"the replay of {run.run_id} is not exact: another CPU, engine or version gives other bits"
            warnings.warn(text, LoadWarning, stacklevel=2)
        yield step, module.eval()


def load_model(directory: Directory, run_id: str, step: int | None = None) -> "nn.Module":
    """Return the torch model of the run `run_id` in `directory` after `step` updates, by default all.

    The first digits of a run id are enough. For a custom model, this runs the source stored in the directory.
    """
    store, run = find_run(directory, run_id)
    return next(_models(store, run, [run.step if step is None else whole("step", step, most=run.step)]))[1]


def replay(directory: Directory, run_id: str, steps: Iterable[int]) -> Iterator[tuple[int, "nn.Module"]]:
    """Yield each of `steps` in rising order with the run's model at that step, from one pass."""
    store, run = find_run(directory, run_id)
    return _models(store, run, sorted({whole("step", step, most=run.step) for step in steps}))


def load_dataset(directory: Directory, run_id: str) -> Dataset:
    """Return the dataset of the run `run_id`: its vocabulary, and its `train` and `test` examples."""
    store, run = find_run(directory, run_id)
    return store.dataset(run.spec)
