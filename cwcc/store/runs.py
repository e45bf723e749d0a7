"""Reading a run's directory. `result.json` describes a finished run, and `progress.json` any other."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cwcc.spec import RunSpec
from cwcc.store.files import Unreadable, checksum, read_bytes, read_json
from cwcc.store.locks import holder

CONFIG, METRICS, RESULT, PROGRESS, LOG = (
    "config.yaml",
    "metrics.csv",
    "result.json",
    "progress.json",
    "log.txt",
)
STATUSES = ("done", "diverged", "running", "interrupted", "failed")
FINISHED = ("done", "diverged")
CONFIG_SHAPE = {
    **dict.fromkeys(("seed", "steps", "batch_size", "eval_every"), int),
    **dict.fromkeys(("task", "model", "optimizer", "schedule", "decay"), dict),
}


@dataclass(frozen=True)
class Run:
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
    realised: dict[str, Any] | None = None  # the schedule that a triggered one has turned out to be, so far

    @property
    def finished(self) -> bool:
        return self.status in FINISHED

    @property
    def steps_trained(self) -> int:
        return sum(end - start for start, end in self.trained)

    @property
    def spec(self) -> RunSpec:
        """The run's settings, under the version of the numerics that trained it."""
        return RunSpec.from_dict(self.config, self.numerics)


def run_directory(root: Path, run_id: str) -> Path:
    return root.joinpath("runs", run_id)


def lock_path(root: Path, name: str) -> Path:
    return root.joinpath(".locks", name)


def read_run(root: Path, run_id: str) -> Run | None:
    """None if the run has not begun. Raises Unreadable."""
    directory = run_directory(root, run_id)
    # A run may finish between the first two reads: its result appears before its progress goes.
    for name in (RESULT, PROGRESS, RESULT):
        if (content := read_json(directory / name)) is not None:
            break
    else:
        return None
    try:
        status = content["status"]
        if status not in (FINISHED if name == RESULT else STATUSES[2:]) or content["run_id"] != run_id:
            raise ValueError
        if status == "running" and holder(lock_path(root, run_id)) is None:
            status = "interrupted"
        optional = ("chance", "groups", "error", "launch", "files", "provenance", "realised")
        return Run(
            run_id,
            status,
            dict(content["config"]),
            content["numerics"],
            int(content["step"]),
            {key: math.nan if value is None else float(value) for key, value in content["metrics"].items()},
            [[int(start), int(end)] for start, end in content["trained"]],
            float(content["cpu_seconds"]),
            **{key: content[key] for key in optional if key in content},
        )
    except (KeyError, TypeError, ValueError, AttributeError):
        raise Unreadable(directory / name, "it does not describe this run") from None


def read_checked(root: Path, run: Run, name: str) -> bytes | None:
    """A file of the run, checked against `result.json` where that lists it."""
    path = run_directory(root, run.run_id) / name
    content = read_bytes(path)
    if name in run.files:
        check_size(path, run.files[name])
        if checksum(content or b"") != run.files[name]:
            raise Unreadable(
                path, "it does not match the checksum in result.json: altered, or from another copy"
            )
    return content


def check_size(path: Path, expected: dict[str, Any]) -> None:
    try:
        size = path.stat().st_size
    except OSError:
        raise Unreadable(path, "it is missing") from None
    if size != expected["bytes"]:
        sizes = f"it has {size:,} bytes and result.json says {expected['bytes']:,}"
        raise Unreadable(path, f"{sizes}: cut short, or from another copy")


class Auditor:
    """Checks finished runs against their checksums.

    Past its first 500 MB it checks checkpoints by size alone, so that a large sweep still starts in seconds.
    A checkpoint's own checksum is tested whenever it is loaded.
    """

    def __init__(self, root: Path) -> None:
        self._root, self._allowance = root, 500_000_000

    def damage(self, run: Run) -> list[Unreadable]:
        found = []
        for name, expected in run.files.items():
            path = run_directory(self._root, run.run_id) / name
            try:
                if name.endswith(".safetensors"):
                    if not path.exists():  # deleted to save space: the result stands
                        continue
                    self._allowance -= expected["bytes"]
                    if self._allowance < 0:
                        check_size(path, expected)
                        continue
                read_checked(self._root, run, name)
            except Unreadable as damage:
                found.append(damage)
        return found
