"""Send a sweep's finished runs to Weights & Biases or TensorBoard.

Runs are sent from the store once training is over, by the process that launched it. A curve therefore has
the rows that its run inherited from a trunk, and a logger's failure cannot reach a worker. An empty file
marks each run that has been sent, so a repeated command sends only what is missing.
"""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, NamedTuple
from urllib.parse import quote

from filelock import FileLock

from cwcc.errors import InputError, choice
from cwcc.store import Run, Store
from cwcc.sweep.text import count


class FinishedRun(NamedTuple):
    """All that a logger is told about a run."""

    run: Run
    name: str
    group: str
    config: dict[str, Any]  # the run's config, with its `arm`, `sweep` and `tags`
    curve: dict[int, dict[str, float]]  # the metrics at each evaluated step


@dataclass(frozen=True)
class Logger:
    """A place that runs are sent to. This base class is `logger=none`, and sends nothing."""

    kind: ClassVar[str] = "none"  # for the others, also the name of the package and of the extra

    def send(self, sweep_directory: Path) -> None:
        """Send the finished runs of the sweep in `sweep_directory` that have not been sent before.

        The outcome is one line on standard error. A failure is reported there, and never raised.
        """
        if self.kind == "none":
            return
        root, sent = Path(sweep_directory).absolute().parents[1], 0
        try:
            marks = self._marks(root)
            marks.mkdir(parents=True, exist_ok=True)
            with FileLock(marks / ".lock"):  # two commands may share runs
                for finished in _unsent_runs(root, Path(sweep_directory).name, marks):
                    place = self._write(root, finished)
                    (marks / finished.run.run_id).touch()
                    sent += 1
            line = f"sent {count(sent, 'new run')}" + (f" to {place}" if sent else "")
        except Exception as error:
            cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
            line = f"warning: sent {sent:,}, then failed: {cause}. The same command sends the other runs"
        print(f"logger={self.kind}: {line}", file=sys.stderr)

    def _marks(self, root: Path) -> Path:
        """Return the folder that marks the runs which this destination has."""
        raise NotImplementedError

    def _write(self, root: Path, finished: FinishedRun) -> str:
        """Send one run, and return where it went, in words."""
        raise NotImplementedError


@dataclass(frozen=True)
class TensorBoardLogger(Logger):
    """Writes `dir/GROUP/RUN/`, by default under `tensorboard/` in the outputs directory."""

    kind: ClassVar[str] = "tensorboard"
    dir: str | None = None

    def _directory(self, root: Path) -> Path:
        return Path(self.dir).expanduser() if self.dir else root / "tensorboard"

    def _marks(self, root: Path) -> Path:
        return self._directory(root) / ".sent"

    def _write(self, root: Path, finished: FinishedRun) -> str:
        from cwcc.analysis.tensorboard import write_events

        group = re.sub(r"[^\w=,+-]", "_", finished.group)[:60]
        write_events(self._directory(root) / group / finished.name, finished.curve, finished.config)
        return str(self._directory(root))


@dataclass(frozen=True)
class WandbLogger(Logger):
    """Makes a Weights & Biases run with the same id for each run."""

    kind: ClassVar[str] = "wandb"
    project: str | None = None
    entity: str | None = None

    def __post_init__(self) -> None:
        if self.project and not re.fullmatch(r"[^/\\#?%:]{1,128}", self.project):
            raise InputError(
                f"logger.project must have at most 128 characters and none of /\\#?%:, not {self.project!r}"
            )

    def _destination(self) -> dict[str, Any]:
        return {
            "entity": self.entity or os.environ.get("WANDB_ENTITY"),
            "project": self.project or os.environ.get("WANDB_PROJECT") or "cwcc",
        }

    def _marks(self, root: Path) -> Path:
        name = "@".join(filter(None, self._destination().values()))
        return root / "wandb" / ".sent" / quote(name, safe="@")

    def _write(self, root: Path, finished: FinishedRun) -> str:
        import wandb

        settings = wandb.Settings(
            silent=True,
            console="off",
            finish_timeout=300,  # by default it waits for a lost connection for ever
            finish_timeout_raises=True,
            # This process and its machine did not train the run, so nothing is gathered about them.
            x_disable_stats=True,
            x_disable_meta=True,
            x_disable_machine_info=True,
            x_save_requirements=False,
            disable_git=True,
        )
        remote = wandb.init(
            **self._destination(),
            dir=os.environ.get("WANDB_DIR") or root,
            id=finished.run.run_id,
            name=finished.name,
            group=finished.group,
            tags=[tag[:64] for tag in finished.config["tags"]] or None,  # W&B refuses longer ones
            config=finished.config,
            resume="allow",  # an upload that was cut short goes on, and W&B drops the steps that it has
            reinit="create_new",  # a notebook's own W&B run is left alone
            settings=settings,
        )
        try:  # not `with`, which prints a traceback
            if remote.disabled:
                raise RuntimeError("W&B is disabled, by WANDB_MODE or `wandb disabled`")
            for step, row in finished.curve.items():
                remote.log(row, step=step, commit=True)
            remote.summary.update(finished.run.metrics | {"status": finished.run.status})
            if remote.offline:
                return f"offline files; upload them with: wandb sync {shlex.quote(remote.settings.wandb_dir)}"
            return str(remote.project_url)
        finally:
            remote.finish()


LOGGERS = {logger.kind: logger for logger in (Logger, WandbLogger, TensorBoardLogger)}


def make_logger(config: Mapping[str, Any]) -> Logger:
    """Return the logger that the `logger` node of a config describes.

    Raises InputError for a wrong setting or a missing extra, so call it before any training.
    """
    settings = dict(config)
    kind = choice("logger.kind", settings.pop("kind", None), LOGGERS)
    known = [field.name for field in fields(LOGGERS[kind])]
    for key, value in settings.items():
        if key not in known:
            raise InputError(f"logger={kind} has no setting {key!r}; it has {', '.join(known) or 'none'}")
        if isinstance(value, bool) or not isinstance(value, str | int | None):
            raise InputError(f"logger.{key} must be text, not {value!r}; put it in quotes")
    if kind != "none" and find_spec(kind) is None:
        raise InputError(f"logger={kind} needs the {kind} extra: pip install {kind}")
    return LOGGERS[kind](**{key: str(value) for key, value in settings.items() if value is not None})


def _unsent_runs(root: Path, sweep: str, marks: Path) -> Iterator[FinishedRun]:
    from cwcc.analysis.load import load_metrics, runs_frame, sweep_members
    from cwcc.analysis.tensorboard import measurements, run_names

    store = Store(root)
    (manifest,) = (each for each in store.manifests() if each.name == sweep)
    unsent = [run_id for run_id in manifest.run_ids if not (marks / run_id).exists()]
    runs = {run.run_id: run for run in store.runs(unsent) if run.finished}
    if not runs:
        return
    curves = load_metrics(root, sweep=sweep, keep_duplicates=True)
    names = run_names(runs_frame(sweep_members(store, manifest, runs)))  # alike, whichever have finished
    arms = {each.run_id: each.arm for each in reversed(manifest.members)}
    group = manifest.label or manifest.experiment or sweep
    for run_id, rows in curves.groupby("run_id", sort=False):
        if run := runs.get(run_id):
            config = run.config | {"arm": arms[run_id], "sweep": sweep, "tags": list(manifest.tags)}
            yield FinishedRun(run, names[run_id], group, config, measurements(rows))
