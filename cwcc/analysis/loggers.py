"""Send each run to Weights & Biases or TensorBoard when it finishes.

The process that launched a run sends it from the store. A curve therefore has the rows that its run inherited
from a trunk, and a logger's failure cannot reach a worker. An empty file marks each run that has been sent,
so a repeated command sends only what is missing.
"""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock

from cwcc.errors import InputError, choice
from cwcc.store import Run, Store
from cwcc.store.manifests import sweep_name
from cwcc.sweep.sweep import Sweep

_KEYS = {"none": (), "wandb": ("project", "entity"), "tensorboard": ("dir",)}  # each kind is also an extra
_PATIENCE = 10  # once this many more runs have failed than were sent, the rest wait for a later command


class Logger:
    """The place that the `logger` node of a config describes. A wrong setting raises `InputError`."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        given = {key: str(value) for key, value in config.items() if value is not None}
        self.kind = choice("logger.kind", given.pop("kind", None), _KEYS)
        for key in given:
            choice(f"a key of logger={self.kind}", key, _KEYS[self.kind])
        self._directory = given.get("dir", "")
        self._entity = given.get("entity") or os.environ.get("WANDB_ENTITY")
        self._project = given.get("project") or os.environ.get("WANDB_PROJECT") or "cwcc"
        if "://" in self._directory:
            raise InputError(f"logger.dir is a local folder, not {self._directory}")
        if self.kind == "wandb" and not re.fullmatch(r"[^/\\#?%:]{1,128}", self._project):
            raise InputError("logger.project may have 128 characters, and none of /\\#?%:")
        if self.kind == "wandb" and os.environ.keys() & {"WANDB_SWEEP_ID", "WANDB_LAUNCH"}:
            raise InputError(
                "logger=wandb: unset WANDB_SWEEP_ID and WANDB_LAUNCH, which give all runs one id"
            )
        if self.kind != "none" and find_spec(self.kind) is None:
            raise InputError(f"logger={self.kind} needs the {self.kind} extra: pip install {self.kind}")
        self._labels: dict[str, list[dict[str, Any]]] = {}  # what each sweep calls a run, by its id
        self._folder = ""  # of the first round, which names the group of a sweep that has no other name
        self._sent, self._failed = 0, 0

    def start_runs(self, sweeps: Sequence[Sweep]) -> None:
        """Note the runs that are about to be trained, before each round."""
        if self.kind == "none":
            return
        from cwcc.analysis.tensorboard import member_names  # pandas is slow to import

        for sweep in sweeps:
            folder = sweep_name(
                sweep.experiment, [(each.arm, each.spec) for each in sweep.members], sweep.name
            )
            self._folder = self._folder or folder
            shared = {
                "sweep": folder,
                "tags": list(sweep.tags),
                "group": sweep.name or sweep.experiment or self._folder,
            }
            names = member_names(sweep)
            for each in sweep.members:
                labels = shared | {"arm": each.arm, "name": names[each.spec.run_id]}
                self._labels.setdefault(each.spec.run_id, []).append(labels)

    def end_run(self, store: Store, run: Run) -> None:
        """Send `run` if it is finished and was not sent before. A failure is printed, and not raised."""
        if not run.finished or self._failed >= self._sent + _PATIENCE:
            return
        try:
            for labels in self._labels.pop(run.run_id, []):
                self._send(store, run, run.config | labels)
        except Exception as error:
            self._failed += 1
            self._say(f"warning: failed to send run {run.run_id}: {error!r}. The same command tries again")

    def close(self) -> None:
        """Say how many runs were sent."""
        if self.kind != "none":
            self._say(f"sent {self._sent} new runs")

    def _say(self, line: str) -> None:
        print(f"logger={self.kind}: {line}", file=sys.stderr)

    def _send(self, store: Store, run: Run, config: dict[str, Any]) -> None:
        import pandas as pd

        from cwcc.analysis.tensorboard import write_events

        if self.kind == "wandb":
            marks = store.root / "wandb" / ".sent" / "@".join(filter(None, [self._entity, self._project]))
        else:
            directory = Path(self._directory or store.root / "tensorboard").expanduser()
            marks = directory / re.sub(r"[^\w=,+-]", "_", config["group"])[:60] / ".sent"
        marks.mkdir(parents=True, exist_ok=True)
        with FileLock(marks / ".lock"):  # two commands may share runs
            if (marks / run.run_id).exists():
                return
            curve = pd.read_csv(store.metrics_path(run.run_id), index_col="step")
            if self.kind == "wandb":
                self._upload(store.root, run, curve, config)
            else:
                write_events(marks.with_name(config["name"]), curve, config)
            (marks / run.run_id).touch()
            self._sent += 1

    def _upload(self, root: Path, run: Run, curve: Any, config: dict[str, Any]) -> None:
        """Make a Weights & Biases run with the same id. The server refuses longer names and tags."""
        import wandb

        settings = wandb.Settings(
            silent=True,
            console="off",
            finish_timeout=300,  # by default it waits for a lost connection for ever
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
            entity=self._entity,
            project=self._project,
            dir=os.environ.get("WANDB_DIR") or root.absolute(),
            id=run.run_id,
            name=config["name"][-128:],
            group=config["group"][:128],
            tags=[tag[:64] for tag in config["tags"]] or None,
            config=config,
            resume="allow",  # an upload that was cut short goes on, and W&B drops the steps that it has
            reinit="create_new",  # a notebook's own W&B run is left alone
            settings=settings,
        )
        try:  # not `with`, which prints a traceback
            if remote.disabled:
                raise RuntimeError("W&B is disabled")
            for step, row in curve.iterrows():
                remote.log(row.dropna().to_dict(), step=step, commit=True)
            remote.summary.update(run.metrics | {"status": run.status})
            if not self._sent:
                offline = f"upload with: wandb sync {remote.settings.wandb_dir!r}"
                self._say(offline if remote.offline else f"see {remote.project_url}")
        finally:
            remote.finish()
