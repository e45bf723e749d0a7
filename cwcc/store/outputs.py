"""An outputs directory, for reading. It may be read while a sweep writes to it."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

import safetensors.numpy
from safetensors import SafetensorError

from cwcc.custom.parts import CustomCode, map_code
from cwcc.custom.source import Source
from cwcc.errors import InputError
from cwcc.spec import ModelSpec, RunSpec
from cwcc.store.checkpoints import Checkpoint
from cwcc.store.files import NewerFormat, Unreadable, names, read_bytes, read_json
from cwcc.store.manifests import Manifest, read_manifest
from cwcc.store.runs import METRICS, Run, check_size, read_checked, read_run, run_directory
from cwcc.store.trunks import Finder
from cwcc.tasks import Dataset, Task
from cwcc.tasks.archive import dataset_digest, load_dataset

MARKER = "format.json"


class Store:
    """The outputs directory `root`. A damaged file is passed over and named, with the cause, in `skipped`."""

    def __init__(self, root: str | PathLike[str]) -> None:
        """Raises InputError for a newer format. A directory that does not exist reads as empty."""
        self.root = Path(root).expanduser()
        self.skipped: list[str] = []
        try:
            read_json(self.root / MARKER)
        except NewerFormat as error:
            raise InputError(f"{self.root} is from a newer version of cwcc: {error.cause}") from None
        except Unreadable as damage:
            self.skip(damage)

    @classmethod
    def open(cls, root: str | PathLike[str]) -> "Store":
        """Return the store at `root`. Raises `InputError` if that is not an outputs directory."""
        store = cls(root)
        root = store.root
        if any((root / name).exists() for name in (MARKER, "runs", "sweeps")):
            return store
        cause = "has no runs" if root.exists() else "does not exist"
        with suppress(OSError):
            nearest = next(path for path in (root, *root.parents) if path.is_dir())
            cause += f"; {nearest.absolute()} holds {', '.join(names(nearest)[:12]) or 'nothing'}"
        raise InputError(f"{root} {cause}")

    def skip(self, damage: Unreadable) -> None:
        """Note a damaged file in `skipped`, once."""
        if str(damage) not in self.skipped:
            self.skipped.append(str(damage))

    def manifests(self) -> list[Manifest]:
        """Return the manifest of every sweep, oldest first."""
        found = []
        for name in names(self.root / "sweeps"):
            try:
                found.append(read_manifest(self.root / "sweeps" / name))
            except Unreadable as damage:
                self.skip(damage)
        return sorted(filter(None, found), key=lambda manifest: manifest.created)

    def run(self, run_id: str) -> Run | None:
        """Return the run `run_id`, or None if it has not begun or its record is unreadable."""
        run = None
        try:
            run = read_run(self.root, run_id)
            if run and METRICS in run.files:
                check_size(self.metrics_path(run_id), run.files[METRICS])
        except Unreadable as damage:
            self.skip(damage)
        return run

    def runs(self, run_ids: Iterable[str] | None = None) -> list[Run]:
        """Return every run that has begun, or those of `run_ids`."""
        return list(filter(None, map(self.run, names(self.root / "runs") if run_ids is None else run_ids)))

    def metrics_path(self, run_id: str) -> Path:
        """Return the path of a run's `metrics.csv`."""
        return self.root.joinpath("runs", run_id, METRICS)

    def read_metrics(self, run: Run) -> bytes | None:
        """Return the run's `metrics.csv`, or None if it is damaged or has no rows yet."""
        try:
            content = read_checked(self.root, run, METRICS)
            if content is None or content.endswith(b"\n"):
                return content
            raise Unreadable(self.metrics_path(run.run_id), "it is cut short")
        except Unreadable as damage:
            self.skip(damage)
            return None

    def run_directory(self, run_id: str) -> Path:
        """Return the directory of the run `run_id`."""
        return run_directory(self.root, run_id)

    def nearest_checkpoint(self, spec: RunSpec, step: int) -> Checkpoint | None:
        """Return the latest stored state of the run `spec` at or before `step`, or None if there is none."""
        return Finder(self.root, self.skip).load(spec, step, rows=False)

    def data_path(self, task: Task) -> Path:
        """Return where the examples of a `task` that is not built in are kept."""
        return self.root / "data" / f"{task.to_dict()['digest']}.safetensors"

    def dataset(self, spec: RunSpec) -> Dataset:
        """Return the examples that the run trained on, for `Trainer(spec, dataset)`."""
        return self.examples(spec.task)

    def examples(self, task: Task) -> Dataset:
        """Return the examples of `task`: the stored copy, unless it is built in. Raises `InputError`."""
        if not task.external:
            return task.build()
        path = self.data_path(task)
        with suppress(InputError, Unreadable):
            dataset = load_dataset(read_bytes(path) or b"")
            if dataset_digest(dataset) == path.stem:
                return dataset
        raise InputError(f"{path} is missing or damaged; train on the same files again to restore it")

    def source_path(self, code: CustomCode) -> Path:
        """Return where the source of a user's `code` is kept."""
        return self.root / "code" / f"{code.source_digest}.json"

    def with_source(self, spec: RunSpec) -> RunSpec:
        """Return `spec` ready to train: with the stored copies of the user's code and initial weights."""
        spec = map_code(spec, self.load_source)
        if isinstance(spec.model, ModelSpec) and spec.model.init:
            return replace(spec, model=self.load_weights(spec.model))
        return spec

    def weights_path(self, model: ModelSpec) -> Path:
        """Return where the weights are kept that a `model` with `init` starts from."""
        return self.root / "data" / f"{model.init}.safetensors"

    def load_weights(self, model: ModelSpec) -> ModelSpec:
        """Return `model` with the stored copy of its `init` weights. Raises `InputError` if there is none."""
        path = self.weights_path(model)
        with suppress(OSError, SafetensorError):
            loaded = model.starting_from(safetensors.numpy.load_file(path))
            if loaded == model:
                return loaded
        raise InputError(f"{path} is missing or damaged; train with the same model.init again to restore it")

    def load_source(self, code: CustomCode) -> CustomCode:
        """Return `code` with the stored copy of its source. Raises `InputError` if there is none."""
        path = self.source_path(code)
        with suppress(ValueError, Unreadable):
            source = Source(json.loads(read_bytes(path) or b""))
            if source.digest == code.source_digest:
                return replace(code, source=source)
        raise InputError(f"{path} is missing or damaged; train with the same source again to restore it")
