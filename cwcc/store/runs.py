"""Reading a run's directory. `result.json` describes a finished run, and `progress.json` any other."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cwcc.record import digest
from cwcc.spec import RunSpec
from cwcc.store.files import Unreadable, checksum, exists, fits, read_bytes, read_json, retry_stale
from cwcc.store.locks import is_held

CONFIG = "config.yaml"
METRICS = "metrics.csv"
RESULT = "result.json"
PROGRESS = "progress.json"
LOG = "log.txt"
STATUSES = ("done", "diverged", "running", "interrupted", "failed")
FINISHED = ("done", "diverged")

CONFIG_SHAPE: dict[str, object] = {"seed": int, "steps": int, "eval_every": int, "batch_size": (int, str)}
CONFIG_SHAPE |= dict.fromkeys(("task", "model", "optimizer", "schedule", "decay"), dict)
# The fields of `Run`, in the terms of `files.fits`.
_SHAPES = {
    "run_id": str,
    "status": str,
    "config": CONFIG_SHAPE,
    "numerics": int,
    "step": int,
    "metrics": {str: (float, int, None)},
    "trained": [[int]],
    "cpu_seconds": (float, int),
    "chance": (float, int, None),
    "groups": ({str: {str: (float, int)}}, None),
    "error": (str, None),
    "launch": (str, None),
    "files": ({str: {"bytes": int, "sha256": str}}, None),
    "provenance": (dict, None),
    "realised": ({"kind": str}, None),
}


@dataclass(frozen=True)
class Run:
    """What the store knows of a run that has begun."""

    run_id: str
    status: str  # one of STATUSES
    config: dict[str, Any]  # as `RunSpec.to_dict` gives it
    numerics: int
    step: int  # the last step of a finished run, else that of the last checkpoint
    metrics: dict[str, float]  # over the whole sets if finished, else the latest row, if any; has `lambda`
    trained: list[list[int]]  # the [from, to] steps that this run trained itself and did not inherit
    cpu_seconds: float
    chance: float = math.nan
    groups: dict[str, dict[str, float]] = field(default_factory=dict)
    error: str | None = None  # why it failed
    launch: str | None = None  # the launch that is training it, or in which it failed or died
    files: dict[str, dict[str, Any]] = field(default_factory=dict)  # `bytes` and `sha256` by name
    provenance: dict[str, Any] = field(default_factory=dict)
    realised: dict[str, Any] | None = None  # the schedule that a reacting one has turned out to be, so far

    @property
    def finished(self) -> bool:
        """Whether it is done or has diverged."""
        return self.status in FINISHED

    @property
    def steps_trained(self) -> int:
        """The number of steps that it trained itself."""
        return sum(end - start for start, end in self.trained)

    @property
    def spec(self) -> RunSpec:
        """The run's settings, under the version of the numerics that trained it."""
        return RunSpec.from_dict(self.config, self.numerics)


def run_directory(root: Path, run_id: str) -> Path:
    """Return the directory of the run `run_id` in the outputs directory `root`."""
    return root.joinpath("runs", run_id)


def lock_path(root: Path, name: str) -> Path:
    """Return the file of the lock called `name` in the outputs directory `root`."""
    return root.joinpath(".locks", name)


def score_checksum(result: dict[str, Any]) -> str:
    """Return the checksum of the scores and the settings in the content of a `result.json`."""
    keys = ("status", "step", "metrics", "chance", "groups", "config", "numerics")
    return digest([result.get(key) for key in keys])


def read_run(root: Path, run_id: str) -> Run | None:
    """Return the run `run_id` of the outputs directory `root`, or None if it has not begun.

    Raises `Unreadable` if its record is damaged.
    """
    # A run may finish between the first two reads: its result appears before its progress goes.
    for name in (RESULT, PROGRESS, RESULT):
        path = run_directory(root, run_id) / name
        if content := read_json(path):
            break
    else:
        return None
    for key, shape in _SHAPES.items():
        if not fits(content.get(key), shape):
            raise Unreadable(path, f'its "{key}" is missing or of the wrong type')
    values = {key: content[key] for key in _SHAPES if content.get(key) is not None}
    values["metrics"] = {
        key: math.nan if score is None else score for key, score in values["metrics"].items()
    }
    if values["status"] == "running" and not is_held(lock_path(root, run_id)):
        values["status"] = "interrupted"
    run = Run(**values)
    statuses = FINISHED if name == RESULT else STATUSES[2:]
    if run.run_id != run_id or run.status not in statuses or any(len(pair) != 2 for pair in run.trained):
        raise Unreadable(path, "it does not describe this run")
    if "checksum" in content and content["checksum"] != score_checksum(content):
        raise Unreadable(path, "its scores or settings do not match their checksum")
    return run


def read_checked(root: Path, run: Run, name: str) -> bytes | None:
    """Return the run's file `name`, or None. Raises `Unreadable` if it fails its checksum."""
    path = run_directory(root, run.run_id) / name
    content = read_bytes(path)
    if name in run.files and checksum(content or b"") != run.files[name]:
        check_size(path, run.files[name])  # for the same message as `Store.run` gives
        raise Unreadable(path, "it does not match the checksum in result.json")
    return content


def check_size(path: Path, expected: dict[str, Any]) -> None:
    """Raise `Unreadable` unless the file at `path` has the size in its `expected` checksum."""
    try:
        size = retry_stale(path.stat)().st_size
    except OSError:
        raise Unreadable(path, "it is missing") from None
    if size != expected["bytes"]:
        raise Unreadable(path, f"it has {size:,} bytes, and result.json says {expected['bytes']:,}")


class Auditor:
    """Checks the finished runs of the outputs directory `root` against their checksums.

    Past its first 500 MB it checks checkpoints by size alone, so that a large sweep still starts in seconds.
    A checkpoint's own checksum is tested whenever it is loaded.
    """

    def __init__(self, root: Path) -> None:
        self._root, self._allowance = root, 500_000_000

    def damage(self, run: Run) -> list[Unreadable]:
        """Return what is wrong with the files of `run`."""
        found = []
        for name, expected in run.files.items():
            path = run_directory(self._root, run.run_id) / name
            checkpoint = name.endswith(".safetensors")
            if checkpoint and not exists(path):  # deleted to save space: the result stands
                continue
            self._allowance -= expected["bytes"]
            try:
                if checkpoint and self._allowance < 0:
                    check_size(path, expected)
                else:
                    read_checked(self._root, run, name)
            except Unreadable as damage:
                found.append(damage)
        return found
