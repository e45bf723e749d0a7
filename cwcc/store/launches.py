"""A launch: one invocation's hold on an outputs directory, and the scratch files that its workers read."""

import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path

from cwcc.custom.parts import CustomCode, map_code
from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.store.files import NewerFormat, Unreadable, exists, names, read_json, write_atomically, write_json
from cwcc.store.locks import Lock, holder
from cwcc.store.outputs import MARKER, Store
from cwcc.store.runs import lock_path
from cwcc.tasks.archive import save_dataset


@dataclass(frozen=True)
class Launch:
    """One call of `run_sweeps` on the outputs directory `root`, known by a random `name`."""

    root: Path
    name: str

    @property
    def directory(self) -> Path:
        """Where its scratch files are."""
        return self.root / ".launches" / self.name

    @property
    def plan_path(self) -> Path:
        """The plan that its workers read."""
        return self.directory / "plan.json"

    @property
    def stop_path(self) -> Path:
        """Its presence tells workers on other hosts to stop."""
        return self.directory / "stop"

    @property
    def lock_path(self) -> Path:
        """The lock that the launching process holds while it lives."""
        return lock_path(self.root, f"launch-{self.name}")

    @property
    def alive(self) -> bool:
        """Whether the launching process still runs."""
        return holder(self.lock_path) is not None

    @property
    def deleted(self) -> bool:
        """Whether the outputs directory has been deleted under it."""
        return not (exists(self.root / MARKER) or exists(self.plan_path))

    def lock(self, name: str) -> Lock | None:
        """Take and return the lock called `name`, or return None if another process holds it."""
        return Lock.take(lock_path(self.root, name), self.name)

    def remove(self) -> None:
        """Delete its scratch files, and its lock if that is dead."""
        shutil.rmtree(self.directory, ignore_errors=True)
        holder(self.lock_path, evict=True)


def launches(root: Path) -> list[Launch]:
    """Return the launches that have files under `root`, alive or not."""
    return [Launch(root, name) for name in names(root / ".launches")]


@contextmanager
def writable(root: Path) -> Iterator[None]:
    """Turn a failure to write under `root`, before any training, into an `InputError`."""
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
    """Hold a new launch in the outputs directory `root`, and remove its files afterwards."""
    launch = Launch(root.absolute(), secrets.token_hex(6))
    with writable(root):
        for directory in (root / "runs", root / "trunks", launch.lock_path.parent):
            directory.mkdir(parents=True, exist_ok=True)
        lock = Lock.take(launch.lock_path, launch.name)
    assert lock is not None  # the name is new
    try:
        with lock:
            with writable(root):
                for other in launches(root):
                    if not other.alive:
                        other.remove()
                launch.directory.mkdir(parents=True)
            yield launch
    finally:
        launch.remove()


def make_outputs(root: Path) -> None:
    """Make `root` an outputs directory, unless it is one already."""
    try:
        if read_json(root / MARKER):
            return
    except NewerFormat:
        raise
    except Unreadable:
        pass
    root.mkdir(parents=True, exist_ok=True)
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
    """Copy the source of a user's code. Workers run the copy, so editing the files changes no run."""

    def keep(code: CustomCode) -> CustomCode:
        try:
            store.load_source(code)
        except InputError:
            if code.source is None:
                raise
            store.source_path(code).parent.mkdir(exist_ok=True)
            write_atomically(store.source_path(code), code.source.to_bytes())
        return code

    map_code(tuple({getattr(spec, item.name) for item in fields(RunSpec) for spec in specs}), keep)
