"""A launch: one invocation's hold on an outputs directory, and the scratch files that its workers read."""

import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cwcc.custom.parts import CustomModel
from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.store.files import NewerFormat, Unreadable, names, read_json, write_atomically, write_json
from cwcc.store.locks import Lock, holder
from cwcc.store.outputs import MARKER, Store
from cwcc.store.runs import lock_path
from cwcc.tasks.archive import save_dataset


@dataclass(frozen=True)
class Launch:
    root: Path
    name: str

    @property
    def directory(self) -> Path:
        return self.root / ".launches" / self.name

    @property
    def plan_path(self) -> Path:
        return self.directory / "plan.json"

    @property
    def stop_path(self) -> Path:
        """Its presence tells workers on other hosts to stop."""
        return self.directory / "stop"

    @property
    def lock_path(self) -> Path:
        return lock_path(self.root, f"launch-{self.name}")

    @property
    def alive(self) -> bool:
        return holder(self.lock_path) is not None

    def lock(self, name: str) -> Lock | None:
        return Lock.take(lock_path(self.root, name), self.name)

    def remove(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)
        holder(self.lock_path, evict=True)


def launches(root: Path) -> list[Launch]:
    return [Launch(root, name) for name in names(root / ".launches")]


@contextmanager
def writable(root: Path) -> Iterator[None]:
    """For writes before any training: a failure there is the user's to put right."""
    try:
        yield
    except NewerFormat as error:
        raise InputError(str(error)) from None
    except OSError as error:
        cause = "not a directory" if isinstance(error, FileExistsError) else str(error.strerror).lower()
        place = f" ({error.filename})" if error.filename and Path(error.filename) != root else ""
        raise InputError(f"output_dir={root} cannot be written: {cause}{place}") from None


@contextmanager
def open_launch(root: Path) -> Iterator[Launch]:
    """Make `root` an outputs directory if it is not one, and hold a new launch in it."""
    launch = Launch(root.absolute(), secrets.token_hex(6))
    with writable(root):
        for directory in (root, root / "runs", root / "trunks", launch.lock_path.parent):
            directory.mkdir(parents=True, exist_ok=True)
        lock = Lock.take(launch.lock_path, launch.name)
    assert lock is not None  # the name is new
    try:
        with lock:
            with writable(root):
                _mark(root)
                for other in launches(root):
                    if not other.alive:
                        other.remove()
                launch.directory.mkdir(parents=True)
            yield launch
    finally:
        launch.remove()


def _mark(root: Path) -> None:
    try:
        if read_json(root / MARKER):
            return
    except NewerFormat:
        raise
    except Unreadable:
        pass
    write_json(root / MARKER, {})


def keep_datasets(store: Store, specs: Sequence[RunSpec]) -> None:
    """Copy examples that came from a user's files, so that editing those files changes no run."""
    for path, spec in {store.data_path(spec): spec for spec in specs}.items():
        if path is not None:
            try:
                store.dataset(spec)
            except InputError:
                path.parent.mkdir(exist_ok=True)
                write_atomically(path, save_dataset(spec.task.build()))


def keep_sources(store: Store, specs: Sequence[RunSpec]) -> None:
    """Copy the source of a user's own models. Workers run the copy, so editing the files changes no run."""
    for model, spec in {spec.model: spec for spec in specs}.items():
        if isinstance(model, CustomModel):
            try:
                store.with_source(spec)
            except InputError:
                if model.source is None:
                    raise
                store.source_path(model).parent.mkdir(exist_ok=True)
                write_atomically(store.source_path(model), model.source.to_bytes())
