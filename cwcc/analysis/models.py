"""A run's model at any step. Training is deterministic, so a step between checkpoints is trained again."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from cwcc.analysis.labels import listed
from cwcc.analysis.load import LoadWarning, metrics_frame
from cwcc.analysis.selection import Directory, Found
from cwcc.engines.selection import require_engines
from cwcc.engines.trainer import Trainer
from cwcc.errors import InputError, whole
from cwcc.spec import RunSpec
from cwcc.spec.weights import Arrays
from cwcc.store import Checkpoint, Run, Store
from cwcc.store.checkpoints import checkpoint_name, read_checkpoint
from cwcc.store.files import Unreadable, names
from cwcc.tasks import Dataset

if TYPE_CHECKING:
    from torch import nn

_LOOK_AHEAD = 100  # a step this near is reached sooner by training than by reading a checkpoint


def find_run(directory: Directory, run_id: str) -> tuple[Store, Run]:
    """Return the store in `directory`, and the one run in it whose id begins with `run_id`."""
    store = Store.open(directory)
    present = names(store.root / "runs")
    matches = [name for name in present if name.startswith(str(run_id))]
    if len(matches) != 1:
        problem = "several runs that begin with" if matches else "no run"
        raise InputError(f"{store.root} has {problem} {run_id!r}; it has {listed(matches or present)}")
    run = store.run(matches[0])
    if run is None:
        raise InputError(f"run {matches[0]} cannot be read: {'; '.join(store.skipped) or 'it has no record'}")
    return store, run


def _warn(text: str) -> None:
    warnings.warn(text, LoadWarning, stacklevel=2)


def _runnable(spec: RunSpec) -> RunSpec:
    """The run's own engine and device give its own bits. Without them, the torch engine comes close."""
    try:
        require_engines([spec])
    except InputError as obstacle:
        _warn(f"replaying with torch on the CPU, so the weights will drift from the run's: {obstacle}")
        return replace(spec, engine="torch", device="cpu")
    return spec


def _checkpoint(store: Store, run: Run, step: int) -> Checkpoint | None:
    """The run's own file comes first: it is found even without the trunks, or under older numerics."""
    try:
        return read_checkpoint(store.run_directory(run.run_id) / checkpoint_name(step))
    except FileNotFoundError:
        pass
    except Unreadable as damage:
        store.skip(damage)
    return store.nearest_checkpoint(run.spec, step)


def _states(
    store: Store, run: Run, spec: RunSpec, dataset: Dataset, steps: list[int]
) -> Iterator[tuple[int, Arrays | None]]:
    """None stands for the initial state."""
    trainer = None
    for step in steps:
        near = trainer is not None and step - trainer.step <= _LOOK_AHEAD
        checkpoint = None if near or not step else _checkpoint(store, run, step)
        if checkpoint and checkpoint.step == step:
            yield step, checkpoint.state
        elif not step:
            yield step, None
        else:
            trainer = trainer or Trainer(_runnable(spec), dataset)
            if checkpoint and checkpoint.step > trainer.step:
                trainer.restore(checkpoint.state, checkpoint.step)
            trainer.advance(step)
            yield step, trainer.state()


def _models(store: Store, run: Run, steps: list[int]) -> Iterator[tuple[int, "nn.Module"]]:
    from cwcc.engines.torch.custom import module_at

    spec, dataset = store.with_source(run.spec), store.dataset(run.spec)
    recorded = metrics_frame([Found(store, run)]).set_index("step")["weight_norm_sq"]
    drifted, reported = False, set[str]()
    for step, state in _states(store, run, spec, dataset, steps):
        module = module_at(spec, dataset, state)
        norm = sum(float(value.detach().double().square().sum()) for value in module.parameters())
        expected = recorded.get(step, math.nan)
        if not drifted and math.isfinite(expected) and not math.isclose(norm, expected, rel_tol=1e-9):
            drifted = True
            _warn(
                f"the replay of {run.run_id} is not exact: at step {step} its squared norm is {norm:.10g} "
                f"and the run's was {expected:.10g}. Another CPU, engine or version of cwcc gives other bits"
            )
        for line in set(store.skipped) - reported:
            reported.add(line)
            _warn(f"skipped {line}")
        yield step, module.eval()


def _reached(run: Run, step: int) -> int:
    step = whole("step", step)
    if step > run.step:
        raise InputError(
            f"step={step} is past the end of run {run.run_id}: it is {run.status} at step {run.step}"
        )
    return step


def load_model(directory: Directory, run_id: str, step: int | None = None) -> "nn.Module":
    """Return the torch model of the run `run_id` in `directory` after `step` updates, by default all.

    The first digits of a run id are enough. For a custom model, this runs the source stored in the directory.
    """
    store, run = find_run(directory, run_id)
    return next(_models(store, run, [run.step if step is None else _reached(run, step)]))[1]


def replay(directory: Directory, run_id: str, steps: Iterable[int]) -> Iterator[tuple[int, "nn.Module"]]:
    """Yield each of `steps` in rising order with the run's model at that step, from one pass."""
    store, run = find_run(directory, run_id)
    return _models(store, run, sorted({_reached(run, step) for step in steps}))


def load_dataset(directory: Directory, run_id: str) -> Dataset:
    """Return the dataset of the run `run_id`: its vocabulary, and its `train` and `test` examples."""
    store, run = find_run(directory, run_id)
    return store.dataset(run.spec)
