"""Writing a run's directory, under the run's lock. Any write may be the last, so their order matters.

Only the checkpoint is synced to the disk: every other file can be made again from it.
"""

import math
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from cwcc.spec import RunSpec
from cwcc.spec.rows import Rows, column_names, own_rows, without_keys
from cwcc.spec.trajectory import segments, segments_taken, trunk_at
from cwcc.store.checkpoints import Checkpoint, checkpoint_name
from cwcc.store.files import FORMAT, Check, checksum, names, unless_damaged, write_atomically, write_json
from cwcc.store.provenance import provenance
from cwcc.store.runs import (
    CONFIG,
    LOG,
    METRICS,
    PROGRESS,
    RESULT,
    Run,
    read_run,
    run_directory,
    score_checksum,
)
from cwcc.store.trunks import ENTRY, fork_path

_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def append_to_log(directory: Path, text: str) -> bool:
    """Add `text` and the time to the log of a run's or a sweep's `directory`. Return whether that worked."""
    try:
        with (directory / LOG).open("a", encoding="utf-8", errors="replace") as log:
            print(time.strftime("%Y-%m-%d %H:%M:%S"), text, file=log)
    except OSError:
        return False
    return True


class RunWriter:
    """Writes the run `spec` into the outputs directory `root`, on behalf of the named `launch`.

    `check` is called before every change, and raises if the run is no longer this process's to write.
    The account of steps and time goes on from any earlier attempt.
    """

    def __init__(
        self, root: Path, spec: RunSpec, launch: str | None = None, check: Check = lambda: None
    ) -> None:
        self._root, self._spec, self._config = root, spec, spec.to_dict()
        self._launch, self._check = launch, check
        self.builds: tuple[str, ...] = ()  # for the next checkpoint, and for the result
        self._path, self._schedule = segments(spec), spec.schedule
        self._directory = run_directory(root, spec.run_id)
        self._files: dict[str, dict[str, Any]] = {}
        earlier = unless_damaged(read_run, root, spec.run_id) or Run(spec.run_id, "", {}, 0, 0, {}, [], 0.0)
        self._step, self._trained = earlier.step, earlier.trained
        self._metrics, self._realised = earlier.metrics, earlier.realised
        self._clock = time.process_time() - earlier.cpu_seconds

    def begin(self, step: int) -> None:
        """Mark the run as running from `step`, and write its config."""
        self._check()
        self._directory.mkdir(parents=True, exist_ok=True)
        self._step = step
        self._record("running")
        config = f"# cwcc format {FORMAT}\n" + yaml.dump(self._config, Dumper=_DUMPER, sort_keys=False)
        self._write(CONFIG, config.encode())

    def credit(self, step: int) -> None:
        """Count the steps up to `step` as this run's. Call it before any checkpoint of them appears.

        The account is a union of intervals, so steps that a crash makes the run repeat count once.
        """
        merged: list[list[int]] = []
        for start, end in sorted([*self._trained, [self._step, step]]):
            if merged and start <= merged[-1][1]:
                merged[-1][1] = max(merged[-1][1], end)
            elif start < end:
                merged.append([start, end])
        self._trained, self._step = merged, step
        self._record("running")

    def save(self, step: int, state: dict[str, Any], rows: Rows) -> None:
        """Make `state` at `step` the run's one checkpoint, and bring `metrics.csv` up to its `rows`."""
        spec, own = self._spec, own_rows(self._spec, rows)
        if spec.schedule.reacts:
            memory = spec.schedule.recall(own, spec.eval_every)
            self._path, self._schedule = segments_taken(spec, memory), spec.schedule.realised(memory)
            self._realised = self._schedule.to_dict()
        own = {at: {"lambda": float(self._schedule(at)), **without_keys(row)} for at, row in own.items()}
        self._metrics = own[max(own)]
        self.credit(step)
        pointer = self._pointer(step)
        pointer.parent.mkdir(parents=True, exist_ok=True)
        pointer.touch()
        checkpoint = Checkpoint(trunk_at(self._path, step), step, state, rows, self.builds)
        self._write(checkpoint_name(step), checkpoint.to_bytes(), sync=True)
        self._write(METRICS, _table(own))
        for name in names(self._directory):
            entry = ENTRY.fullmatch(name)
            if entry and int(entry[1]) != step:
                self._check()
                (self._directory / name).unlink(missing_ok=True)
                self._files.pop(name, None)
                self._pointer(int(entry[1])).unlink(missing_ok=True)

    def finish(self, status: str, scores: dict[str, Any]) -> None:
        """Write the result, after the last `save`. `scores` is `Trainer.final_scores()`."""
        self._metrics = {"lambda": self._schedule(self._step), **without_keys(scores["metrics"])}
        made_by = provenance() | {"engine": self._spec.engine, "builds": self.builds}
        others = {key: value for key, value in scores.items() if key != "metrics"}
        self._record(status, RESULT, **others, provenance=made_by, files=self._files)
        (self._directory / PROGRESS).unlink(missing_ok=True)

    def pause(self) -> None:
        """Leave the run for any worker to continue."""
        self._launch = None
        self._record("interrupted")

    def reopen(self) -> None:
        """Withdraw a result whose files are damaged. Whatever is whole is used again."""
        self.pause()
        (self._directory / RESULT).unlink(missing_ok=True)

    def fail(self, error: str, details: str) -> bool:
        """Record a one-line `error`, and log its `details`. Return whether the disk let us write the log."""
        with suppress(OSError):
            self._directory.mkdir(parents=True, exist_ok=True)
            self._record("failed", error=error)
        return append_to_log(self._directory, f"failed: {error}\n{details}")

    def _record(self, status: str, name: str = PROGRESS, **more: object) -> None:
        content = {
            "run_id": self._spec.run_id,
            "status": status,
            "step": self._step,
            # JSON has no NaN or infinity.
            "metrics": {key: value if math.isfinite(value) else None for key, value in self._metrics.items()},
            "steps_trained": sum(end - start for start, end in self._trained),
            "trained": self._trained,
            "cpu_seconds": round(time.process_time() - self._clock, 4),
            "config": self._config,
            "numerics": self._spec.numerics,
            **more,
        }
        if self._realised:
            content["realised"] = self._realised
        if name == RESULT:
            content["checksum"] = score_checksum(content)
        else:
            content["launch"] = self._launch
        write_json(self._directory / name, content, self._check, sync=False)

    def _pointer(self, step: int) -> Path:
        """Return the empty file in `trunks/` which says that this run holds the checkpoint at `step`."""
        trunk = trunk_at(self._path, min(step, self._spec.steps))
        return fork_path(self._root, trunk, step).with_suffix(f".{self._spec.run_id}")

    def _write(self, name: str, content: bytes, *, sync: bool = False) -> None:
        write_atomically(self._directory / name, content, self._check, sync=sync)
        self._files[name] = checksum(content)


def _table(rows: Rows) -> bytes:
    """Floats are written in full, so that they read back bit for bit. A missing metric is nan."""
    columns = column_names(rows)
    lines = [",".join(["step", *columns])]
    for step, row in rows.items():
        lines.append(",".join([str(step), *(repr(float(row.get(name, math.nan))) for name in columns)]))
    return ("\n".join(lines) + "\n").encode()
