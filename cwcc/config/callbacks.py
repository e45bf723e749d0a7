"""Hydra's callbacks, under `hydra.callbacks`. A job of Hydra's is a run of ours.

They are called in the command's own process. Runs train side by side, so every `on_job_start` comes before
the training begins, and each `on_job_end` when its run ends.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from hydra.core.utils import JobReturn, JobStatus
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from cwcc.config.catalog import job_part, one_line_errors
from cwcc.config.hydra_internals import make_callbacks
from cwcc.config.hydra_settings import in_force
from cwcc.config.interpolation import escaped
from cwcc.spec import RunSpec
from cwcc.store import Run, Store
from cwcc.store.launches import writable
from cwcc.store.runs import run_directory
from cwcc.sweep.sweep import Sweep


class Callbacks:
    """Tells the user's callbacks about one command. Making it raises `InputError` if one cannot be built."""

    def __init__(self, config: DictConfig) -> None:
        """`config` is the command's config with its `hydra` node, as `Request.config` holds it."""
        self._config, self._root = config, Path(config.output_dir)
        with in_force(config), one_line_errors():
            self._callbacks = make_callbacks(config)
        self._numbers: dict[str, int] = {}  # Hydra's number for each run that has started, by run id
        self._open: dict[str, RunSpec] = {}  # the runs that have started and not ended
        self._last: JobReturn | None = None

    @contextmanager
    def around_command(self) -> Iterator[None]:
        """Call `on_multirun_start` and `on_multirun_end` around the block, or `on_run_…` for a single run."""
        self._save_config()
        given = {"config": self._config, "config_name": self._config.hydra.job.config_name}
        many = self._config.hydra.mode == RunMode.MULTIRUN
        with in_force(self._config):
            (self._callbacks.on_multirun_start if many else self._callbacks.on_run_start)(**given)
            yield
            if many:
                self._callbacks.on_multirun_end(**given)
            else:
                self._callbacks.on_run_end(**given, job_return=self._last or JobReturn())

    def start_runs(self, sweeps: Sequence[Sweep]) -> None:
        """Call `on_job_start` for each run of `sweeps` that has not had the call yet."""
        if not self._callbacks.callbacks:
            return
        for spec in (member.spec for sweep in sweeps for member in sweep.members):
            if spec.run_id not in self._numbers:
                self._numbers[spec.run_id], self._open[spec.run_id] = len(self._numbers), spec
                with writable(self._root):
                    run_directory(self._root, spec.run_id).mkdir(parents=True, exist_ok=True)
                with in_force(config := self._job_config(spec)):
                    self._callbacks.on_job_start(config=config, task_function=None)

    def end_run(self, _: Store, run: Run) -> None:
        """Call `on_job_end` for `run`. Its return value is a dict of its last metrics."""
        if (spec := self._open.pop(run.run_id, None)) is None:
            return
        config = self._job_config(spec)
        self._last = JobReturn(
            overrides=list(config.hydra.overrides.task),
            cfg=job_part(config),
            hydra_cfg=OmegaConf.masked_copy(config, "hydra"),
            working_dir=str(Path.cwd()),
            task_name=config.hydra.job.name,
            status=JobStatus.COMPLETED if run.finished else JobStatus.FAILED,
        )
        self._last.return_value = run.metrics if run.finished else RuntimeError(run.error)
        with in_force(config):
            self._callbacks.on_job_end(config=config, job_return=self._last)

    def _job_config(self, spec: RunSpec) -> DictConfig:
        config = copy.deepcopy(self._config)
        with open_dict(config):
            config.update(escaped(spec.to_dict()))
        config.hydra.job.id, config.hydra.job.num = spec.run_id, self._numbers[spec.run_id]
        config.hydra.runtime.output_dir = escaped(str(run_directory(self._root, spec.run_id)))
        return config

    def _save_config(self) -> None:
        """Write the three files that Hydra keeps in `hydra.output_subdir`, if that is set."""
        config = self._config
        if config.hydra.output_subdir is None:
            return
        parts = job_part(config), OmegaConf.masked_copy(config, "hydra"), config.hydra.overrides.task
        with writable(self._root):
            (directory := self._root / config.hydra.output_subdir).mkdir(parents=True, exist_ok=True)
            for name, part in zip(("config", "hydra", "overrides"), parts, strict=True):
                OmegaConf.save(part, directory / f"{name}.yaml")
