"""Writing a run's directory, under the run's lock. Any write may be the last, so their order matters."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from cwcc.spec import RunSpec
from cwcc.spec.rows import Rows, column_names, own_rows, without_keys
from cwcc.spec.trajectory import segments, segments_taken, trunk_at
from cwcc.store.checkpoints import Checkpoint, checkpoint_name
from cwcc.store.files import FORMAT, NewerFormat, Unreadable, checksum, names, write_atomically, write_json
from cwcc.store.provenance import provenance
from cwcc.store.runs import CONFIG, LOG, METRICS, PROGRESS, RESULT, read_run, run_directory, score_checksum
from cwcc.store.trunks import ENTRY, pointer_path

_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class RunWriter:
    """Writes the run `spec` into the outputs directory `root`, on behalf of the named `launch`.

    `check` is called before every change, and raises if the run is no longer this process's to write.
    The account of steps and time goes on from any earlier attempt.
    """

    def __init__(
        self, root: Path, spec: RunSpec, launch: str | None = None, check: Callable[[], None] = lambda: None
    ) -> None:
        self._root, self._spec, self._config = root, spec, spec.to_dict()
        self._launch, self._check = launch, check
        self.builds: tuple[str, ...] = ()  # for the next checkpoint, and for the result
        self._path, self._schedule = segments(spec), spec.schedule
        self._directory = run_directory(root, spec.run_id)
        self._files: dict[str, dict[str, Any]] = {}
        try:
            earlier = read_run(root, spec.run_id)
        except NewerFormat:
            raise
        except Unreadable:
            earlier = None
        self._step = earlier.step if earlier else 0
        self._metrics = earlier.metrics if earlier else {}
        self._realised = earlier.realised if earlier else None
        self._trained = earlier.trained if earlier else []
        self._clock = time.process_time() - (earlier.cpu_seconds if earlier else 0.0)

    def begin(self, step: int) -> None:
        """Mark the run as running from `step`, and write its config."""
        self._check()
        self._directory.mkdir(parents=True, exist_ok=True)
        self._step = step
        self._write_progress("running")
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
        self._write_progress("running")

    def save(self, step: int, state: dict[str, Any], rows: Rows) -> None:
        """Make `state` at `step` the run's one checkpoint, and bring `metrics.csv` up to its `rows`."""
        spec, own = self._spec, own_rows(self._spec, rows)
        if spec.schedule.reacts:
            memory = spec.schedule.recall(own, spec.eval_every)
            self._path, self._schedule = segments_taken(spec, memory), spec.schedule.realised(memory)
            self._realised = self._schedule.to_dict()
        own = {at: without_keys(row) for at, row in own.items()}
        self._metrics = {"lambda": self._schedule(max(own)), **own[max(own)]}
        self.credit(step)
        trunk = trunk_at(self._path, step)
        pointer = pointer_path(self._root, trunk, step, self._spec.run_id)
        pointer.parent.mkdir(parents=True, exist_ok=True)
        pointer.touch()
        self._write(checkpoint_name(step), Checkpoint(trunk, step, state, rows, self.builds).to_bytes())
        self._write(METRICS, self._table(own))
        for name in names(self._directory):
            if (entry := ENTRY.fullmatch(name)) and (old := int(entry[1])) != step:
                self._check()
                (self._directory / name).unlink(missing_ok=True)
                self._files.pop(name, None)
                trunk = trunk_at(self._path, min(old, self._spec.steps))
                pointer_path(self._root, trunk, old, self._spec.run_id).unlink(missing_ok=True)

    def finish(self, status: str, scores: dict[str, Any]) -> None:
        """Write the result, after the last `save`. `scores` is `Trainer.final_scores()`."""
        self._metrics = {"lambda": self._schedule(self._step), **without_keys(scores["metrics"])}
        made_by = provenance() | {"engine": self._spec.engine, "builds": self.builds}
        content = scores | self._record(status) | {"provenance": made_by, "files": self._files}
        content["checksum"] = score_checksum(content)
        write_json(self._directory / RESULT, {"run_id": None, "status": None} | content, self._check)
        (self._directory / PROGRESS).unlink(missing_ok=True)

    def pause(self) -> None:
        """Leave the run for any worker to continue."""
        self._launch = None
        self._write_progress("interrupted")

    def reopen(self) -> None:
        """Withdraw a result whose files are damaged. Whatever is whole is used again."""
        self.pause()
        (self._directory / RESULT).unlink(missing_ok=True)

    def fail(self, error: str, details: str) -> bool:
        """Record a one-line `error`, and log its `details`. Return whether the disk let us write the log."""
        with suppress(OSError):
            self._directory.mkdir(parents=True, exist_ok=True)
            self._write_progress("failed", error=error)
        try:
            with (self._directory / LOG).open("a", encoding="utf-8", errors="replace") as log:
                log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} failed: {error}\n{details.rstrip()}\n\n")
        except OSError:
            return False
        return True

    def _record(self, status: str) -> dict[str, Any]:
        return {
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
            **({"realised": self._realised} if self._realised else {}),
        }

    def _write_progress(self, status: str, **more: str) -> None:
        content = self._record(status) | {"launch": self._launch} | more
        write_json(self._directory / PROGRESS, content, self._check)

    def _write(self, name: str, content: bytes) -> None:
        write_atomically(self._directory / name, content, self._check)
        self._files[name] = checksum(content)

    def _table(self, rows: Rows) -> bytes:
        """Floats are written in full, so that they read back bit for bit. A missing metric is nan."""
        columns = column_names(rows)
        lines = [",".join(["step", "lambda", *columns])]
        for step, row in rows.items():
            values = [self._schedule(step), *(row.get(name, math.nan) for name in columns)]
            lines.append(",".join([str(step), *(repr(float(value)) for value in values)]))
        return "\n".join([*lines, ""]).encode()
