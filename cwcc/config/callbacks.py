"""Hydra's callbacks, under `hydra.callbacks`. A job of Hydra's is a run of ours.

They are called in the command's own process. Runs train side by side, so every `on_job_start` comes before
the training begins, and each `on_job_end` when its run ends.
"""

import copy
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks as HydraCallbacks
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from cwcc.config.catalog import job_part, one_line_errors
from cwcc.config.hydra_settings import in_force, record_overrides
from cwcc.config.interpolation import escaped
from cwcc.config.overrides import key_of, literal
from cwcc.store import Run, Store
from cwcc.store.launches import writable
from cwcc.store.runs import run_directory
from cwcc.sweep.sweep import Member, Sweep


@contextmanager
def _holding(state: dict[str, Any], attributes: dict[str, Any]) -> Iterator[None]:
    """Give a callback's `state` these earlier `attributes` for a while. What it does to them still counts."""
    latest = {name: state.get(name) for name in attributes}
    state.update(attributes)
    yield
    for name, given in attributes.items():
        if state.get(name) is given:
            state[name] = latest[name]
        elif all(isinstance(each, int) for each in (state.get(name), given, latest[name])):  # a count
            state[name] += latest[name] - given


class Callbacks:
    """Tells the user's callbacks about one command. Making it raises `InputError` if one cannot be built."""

    def __init__(self, config: DictConfig) -> None:
        """`config` is the command's config with its `hydra` node, as `Request.config` holds it."""
        self._config, self._root = config, Path(config.output_dir)
        with in_force(config), one_line_errors():
            self._hydra = HydraCallbacks(config)
        for callback in self._hydra.callbacks:  # Hydra's logging is off, so show theirs alone
            logging.basicConfig(format="[%(name)s] %(message)s")
            logging.getLogger(type(callback).__module__).setLevel(logging.INFO)
        self._states = [vars(callback) for callback in self._hydra.callbacks]  # their attributes
        self._started: dict[str, tuple[int, Member]] = {}  # with Hydra's number for it, by run id
        # For each run that has not ended, the attributes that each callback set in its `on_job_start`.
        self._open: dict[str, list[dict[str, Any]]] = {}
        self._last = JobReturn()

    def _call(self, event: str, config: DictConfig, **given: Any) -> None:
        with in_force(config):
            getattr(self._hydra, event)(config=config, **given)

    @contextmanager
    def around_command(self) -> Iterator[None]:
        """Call `on_multirun_start` and `on_multirun_end` around the block, or `on_run_…` for a single run."""
        config = self._config
        if config.hydra.output_subdir is not None:
            self._save(self._root / config.hydra.output_subdir)
        name, many = config.hydra.job.config_name, config.hydra.mode == RunMode.MULTIRUN
        self._call("on_multirun_start" if many else "on_run_start", config, config_name=name)
        with in_force(config):
            yield
        result = {} if many else {"job_return": self._last}
        self._call("on_multirun_end" if many else "on_run_end", config, config_name=name, **result)

    def start_runs(self, sweeps: Sequence[Sweep]) -> None:
        """Call `on_job_start` for each run of `sweeps` that has not had the call yet."""
        for member in (member for sweep in sweeps for member in sweep.members):
            run_id = member.spec.run_id
            if not self._states or run_id in self._started:
                continue
            self._started[run_id] = len(self._started), member
            with writable(self._root):
                run_directory(self._root, run_id).mkdir(parents=True, exist_ok=True)
            earlier = [dict(state) for state in self._states]
            self._call("on_job_start", self._job_config(run_id), task_function=None)
            self._open[run_id] = [
                {name: value for name, value in state.items() if before.get(name) is not value}
                for state, before in zip(self._states, earlier, strict=True)
            ]

    def end_run(self, _: Store, run: Run) -> None:
        """Call `on_job_end` for `run`. Its return value is a dict of its last metrics.

        Under Hydra a job ends before the next starts, so a callback may keep its job in an attribute. During
        this call, those that this run's `on_job_start` set have the values that it gave them.
        """
        if run.run_id not in self._open:
            return
        config = self._job_config(run.run_id)
        self._last = JobReturn(
            overrides=list(config.hydra.overrides.task),
            cfg=job_part(config),
            hydra_cfg=OmegaConf.masked_copy(config, "hydra"),
            working_dir=str(Path.cwd()),
            task_name=config.hydra.job.name,
            status=JobStatus.COMPLETED if run.finished else JobStatus.FAILED,
        )
        self._last.return_value = run.metrics if run.finished else RuntimeError(run.error)
        with ExitStack() as stack:
            for state, attributes in zip(self._states, self._open.pop(run.run_id), strict=True):
                stack.enter_context(_holding(state, attributes))
            self._call("on_job_end", config, job_return=self._last)

    def _job_config(self, run_id: str) -> DictConfig:
        number, member = self._started[run_id]
        config = copy.deepcopy(self._config)
        with open_dict(config):
            config.update(escaped(member.spec.to_dict()))
        hydra = config.hydra
        command: Any = OmegaConf.to_container(hydra.overrides.task)
        typed = {key_of(line): line for line in command}
        lines = [line for key, line in typed.items() if key == "experiment"]
        for key, value in member.settings.items():
            lines.append(f"{typed.get(key, key).partition('=')[0]}={literal(value)}")
        record_overrides(config, lines)
        hydra.job.id, hydra.job.num = run_id, number
        hydra.runtime.output_dir = escaped(str(run_directory(self._root, run_id)))
        hydra.output_subdir = hydra.output_subdir or ".hydra"  # Hydra's own callbacks write there
        return config

    def _save(self, directory: Path) -> None:
        """Write the three files that Hydra keeps in `hydra.output_subdir`."""
        config = self._config
        parts = {
            "config": job_part(config),
            "hydra": {"hydra": config.hydra},
            "overrides": config.hydra.overrides.task,
        }
        with writable(self._root):
            directory.mkdir(parents=True, exist_ok=True)
            for name, part in parts.items():
                OmegaConf.save(part, directory / f"{name}.yaml")
