"""A launch: one round of workers' hold on an outputs directory, and the scratch files that they read."""

import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from pathlib import Path

import safetensors.numpy

from cwcc.custom.parts import CustomCode, map_code
from cwcc.errors import InputError
from cwcc.spec import ModelSpec, RunSpec
from cwcc.store.files import (
    NewerFormat,
    exists,
    names,
    read_json,
    unless_damaged,
    write_atomically,
    write_json,
)
from cwcc.store.locks import Lock, is_held
from cwcc.store.outputs import MARKER, Store
from cwcc.store.runs import lock_path
from cwcc.tasks.archive import save_dataset


class Launch:
    """One round of workers in the outputs directory `root`, known by a random `name`."""

    def __init__(self, root: Path, name: str) -> None:
        self.root, self.name = root, name
        self.directory = root / ".launches" / name
        self.plan_path = self.directory / "plan.json"  # removing it tells the workers to stop
        self.lock_path = lock_path(root, f"launch-{name}")  # the command holds it while it lives

    @property
    def alive(self) -> bool:
        """Whether its command still runs."""
        return is_held(self.lock_path)

    @property
    def wanted(self) -> bool:
        """Whether its workers should go on."""
        return exists(self.plan_path) and self.alive

    @property
    def deleted(self) -> bool:
        """Whether the outputs directory has been deleted under it."""
        return not (exists(self.root / MARKER) or exists(self.lock_path))

    def lock(self, name: str) -> Lock | None:
        """Take and return the lock called `name`, or return None if another process holds it."""
        return Lock.take(lock_path(self.root, name), self.name)


def launches(root: Path) -> list[Launch]:
    """Return the launches that have files under `root`, alive or not."""
    return [Launch(root, name) for name in names(root / ".launches")]


def remove_dead_launches(root: Path) -> None:
    """Delete the scratch files and the locks of the launches under `root` that have ended."""
    for launch in launches(root):
        if not is_held(launch.lock_path, evict=True):
            shutil.rmtree(launch.directory, ignore_errors=True)


@contextmanager
def writable(root: Path) -> Iterator[None]:
    """Turn a failure to write under `root`, before any training, into an `InputError`."""
    try:
        yield
    except NewerFormat as error:
        raise InputError(str(error)) from None
    except OSError as error:
        cause = "not a directory" if isinstance(error, FileExistsError) else str(error.strerror).lower()
        raise InputError(f"output_dir={root} cannot be written: {cause} ({error.filename or root})") from None


@contextmanager
def open_launch(root: Path) -> Iterator[Launch]:
    """Hold a new launch in the outputs directory `root`, and remove its files afterwards."""
    launch = Launch(root.absolute(), secrets.token_hex(6))
    with ExitStack() as stack:
        stack.callback(remove_dead_launches, root)
        with writable(root):
            launch.lock_path.parent.mkdir(exist_ok=True)
            stack.enter_context(Lock(launch.lock_path, launch.name))
            launch.directory.mkdir(parents=True)
        yield launch


def make_outputs(root: Path) -> None:
    """Make `root` an outputs directory, unless it is one already."""
    if not unless_damaged(read_json, root / MARKER):
        root.mkdir(parents=True, exist_ok=True)
        write_json(root / MARKER, {})


def keep_inputs(store: Store, specs: Collection[RunSpec]) -> None:
    """Copy a user's examples, weights and code. Workers read the copies, so edits change no run."""

    def keep(path: Path, content: bytes) -> None:
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, content)

    def keep_source(code: CustomCode) -> CustomCode:
        try:
            return store.load_source(code)
        except InputError:
            if code.source is None:
                raise
            keep(store.source_path(code), code.source.to_bytes())
            return code

    for model in {spec.model for spec in specs if isinstance(spec.model, ModelSpec) and spec.model.init}:
        try:
            store.load_weights(model)
        except InputError:
            if model.given is None:
                raise
            keep(store.weights_path(model), safetensors.numpy.save(model.given))
    for task in {spec.task for spec in specs if spec.task.external}:
        try:
            store.examples(task)
        except InputError:
            keep(store.data_path(task), save_dataset(task.build()))
    map_code(tuple({getattr(spec, item.name) for item in fields(RunSpec) for spec in specs}), keep_source)
