"""Send each run to Weights & Biases or TensorBoard when it finishes.

The process that launched a run sends it from the store. A curve therefore has the rows that its run inherited
from a trunk, and a logger's failure cannot reach a worker. An empty file marks each run that has been sent,
so a repeated command sends only what is missing.
"""

import csv
import os
import re
import shlex
import sys
import time
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from filelock import FileLock

from cwcc.errors import InputError, choice
from cwcc.record import digest
from cwcc.store import Run, Store
from cwcc.store.manifests import sweep_name
from cwcc.sweep.sweep import Sweep
from cwcc.tasks.wording import count

_PATIENCE = 300  # seconds that failures may take in all, before the other runs are left to a later command
_LONGEST_NAME = 128  # W&B's limit

Curve = dict[int, dict[str, float]]  # the metrics at each evaluated step


class Labels(NamedTuple):
    """What one sweep calls a run."""

    name: str
    group: str
    config: dict[str, Any]  # its `arm`, `sweep` and `tags`


class Logger:
    """A place that runs are sent to. This base class is `logger=none`, and sends nothing."""

    kind = "none"  # for the others, also the name of the package and of the extra
    keys: tuple[str, ...] = ()

    def __init__(self, **settings: str) -> None:
        self.settings = settings
        self._labels: dict[str, dict[str, Labels]] = {}  # by run id, and then by group
        self._groups: dict[str, str] = {}  # of unnamed sweeps, which keep their first round's, by command
        self._places: list[str] = []
        self._failures: dict[str, str] = {}
        self._seconds_lost = 0.0

    def start_runs(self, sweeps: Sequence[Sweep]) -> None:
        """Note the runs that are about to be trained, before each round."""
        if self.kind == "none":
            return
        from cwcc.analysis.tensorboard import member_names  # pandas is slow to import

        for sweep in sweeps:
            folder = sweep_name(
                sweep.experiment, [(each.arm, each.spec) for each in sweep.members], sweep.name
            )
            group = sweep.name or sweep.experiment or self._groups.setdefault(sweep.command, folder)
            names = member_names(sweep)
            for member in sweep.members:
                config = {"arm": member.arm, "sweep": folder, "tags": list(sweep.tags)}
                labels = Labels(names[member.spec.run_id], group, config)
                self._labels.setdefault(member.spec.run_id, {}).setdefault(group, labels)

    def end_run(self, store: Store, run: Run) -> None:
        """Send `run` if it is finished and was not sent before. A failure is kept for `close`, not raised."""
        if not run.finished or self._seconds_lost > _PATIENCE:
            return
        for labels in self._labels.pop(run.run_id, {}).values():
            began = time.monotonic()
            try:
                marks = self._marks(store.root.absolute(), labels.group)
                marks.mkdir(parents=True, exist_ok=True)
                with FileLock(marks / ".lock"):  # two commands may share runs
                    if not (marks / run.run_id).exists():
                        place = self._write(store.root.absolute(), run, labels, _curve(store, run))
                        (marks / run.run_id).touch()
                        self._places.append(place)
                self._failures.pop(run.run_id, None)
            except Exception as error:
                self._failures[run.run_id] = " ".join(str(error).split()).rstrip(".") or repr(error)
                self._seconds_lost += time.monotonic() - began

    def close(self) -> None:
        """Say on standard error what was sent, and what was not."""
        if self.kind == "none":
            return
        place = f" to {self._places[-1]}" if self._places else ""
        print(f"logger={self.kind}: sent {count(len(self._places), 'new run')}{place}", file=sys.stderr)
        if self._failures:
            (run_id, cause), *others = self._failures.items()
            more = " and others" if others or self._seconds_lost > _PATIENCE else ""
            print(
                f"logger={self.kind}: warning: failed to send run {run_id}{more}: {cause}. "
                "The same command tries again",
                file=sys.stderr,
            )

    def _marks(self, root: Path, group: str) -> Path:
        """Return the folder that marks the runs which this destination has."""
        raise NotImplementedError

    def _write(self, root: Path, run: Run, labels: Labels, curve: Curve) -> str:
        """Send one run, and return where it went, in words."""
        raise NotImplementedError


class TensorBoardLogger(Logger):
    """Writes `dir/GROUP/RUN/`, by default under `tensorboard/` in the outputs directory."""

    kind, keys = "tensorboard", ("dir",)

    def _directory(self, root: Path) -> Path:
        return Path(self.settings.get("dir") or root / "tensorboard").expanduser()

    def _marks(self, root: Path, group: str) -> Path:
        return self._directory(root) / _shortened(re.sub(r"[^\w=,+-]", "_", group), 60) / ".sent"

    def _write(self, root: Path, run: Run, labels: Labels, curve: Curve) -> str:
        from cwcc.analysis.tensorboard import write_events

        folder = self._marks(root, labels.group).with_name(labels.name)
        write_events(folder, curve, run.config | labels.config)
        return str(self._directory(root))


class WandbLogger(Logger):
    """Makes a Weights & Biases run with the same id for each run."""

    kind, keys = "wandb", ("project", "entity")

    def __init__(self, project: str = "", entity: str = "") -> None:
        project = project or os.environ.get("WANDB_PROJECT") or "cwcc"
        super().__init__(entity=entity or os.environ.get("WANDB_ENTITY", ""), project=project)
        if len(project) > _LONGEST_NAME or set(project) & set("/\\#?%:"):
            raise InputError(f"logger.project may have 128 characters, and none of /\\#?%:, not {project!r}")
        for variable in ("WANDB_SWEEP_ID", "WANDB_LAUNCH"):
            if os.environ.get(variable):
                raise InputError(f"logger=wandb: under {variable}, W&B gives all runs one id; unset it")

    def _marks(self, root: Path, group: str) -> Path:
        return root / "wandb" / ".sent" / quote("@".join(filter(None, self.settings.values())), safe="@")

    def _write(self, root: Path, run: Run, labels: Labels, curve: Curve) -> str:
        import wandb

        settings = wandb.Settings(
            silent=True,
            console="off",
            finish_timeout=_PATIENCE,  # by default it waits for a lost connection for ever
            finish_timeout_raises=True,
            sagemaker_disable=True,  # or the job's name replaces the id
            # This process and its machine did not train the run, so nothing is gathered about them.
            x_disable_stats=True,
            x_disable_meta=True,
            x_disable_machine_info=True,
            x_save_requirements=False,
            disable_git=True,
        )
        remote = wandb.init(
            entity=self.settings["entity"] or None,
            project=self.settings["project"],
            dir=os.environ.get("WANDB_DIR") or root,
            id=run.run_id,
            name=_shortened(labels.name, _LONGEST_NAME),
            group=_shortened(labels.group, _LONGEST_NAME),
            tags=[_shortened(tag, 64) for tag in labels.config["tags"]] or None,
            config=run.config | labels.config,
            resume="allow",  # an upload that was cut short goes on, and W&B drops the steps that it has
            reinit="create_new",  # a notebook's own W&B run is left alone
            settings=settings,
        )
        try:  # not `with`, which prints a traceback
            if remote.disabled:
                raise RuntimeError("W&B is disabled, by WANDB_MODE or `wandb disabled`")
            for step, row in curve.items():
                remote.log(row, step=step, commit=True)
            remote.summary.update(run.metrics | {"status": run.status})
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
    for key, value in settings.items():
        choice(f"a key of logger={kind}", key, LOGGERS[kind].keys)
        if isinstance(value, bool) or not isinstance(value, str | int | None):
            raise InputError(f"logger.{key} must be text, not {value!r}; put it in quotes")
    if "://" in str(settings.get("dir")):
        raise InputError(f"logger.dir is a local folder, not {settings['dir']}; copy it there afterwards")
    if kind != "none" and find_spec(kind) is None:
        raise InputError(f"logger={kind} needs the {kind} extra: pip install {kind}")
    return LOGGERS[kind](**{key: str(value) for key, value in settings.items() if value is not None})


def _shortened(text: str, length: int) -> str:
    """Return `text` in at most `length` characters. Texts that differ stay different."""
    return text if len(text) <= length else f"{text[: length - 9]}-{digest(text)[:8]}"


def _curve(store: Store, run: Run) -> Curve:
    content = store.read_metrics(run)
    if content is None:
        raise OSError("its metrics.csv is damaged")
    rows = csv.DictReader(content.decode().splitlines())
    values = [{name: float(value) for name, value in row.items() if value != "nan"} for row in rows]
    return {int(row.pop("step")): row for row in values}
