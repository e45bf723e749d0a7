"""Watches a run's copy of a user's code for what run ids and checkpoints would miss: state, and files.

State is found by hashing every variable that the code can reach, and files by Python's audit hooks.
"""

import gc
import hashlib
import os
import pickle
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from traceback import walk_stack
from types import CellType, FunctionType, GeneratorType, ModuleType, SimpleNamespace
from typing import Any

import torch

from cwcc.custom.execution import PACKAGE
from cwcc.custom.parts import CustomCode
from cwcc.custom.source import is_installed
from cwcc.errors import InputError

_FILES = "__cwcc_files__"  # a global of each watched module
_READER_DEPTH = 10  # calls from the user's line to `open`. Deeper ones are a library's own business.


class Files:
    """The files that some code has opened. One that it wrote before reading is its own output."""

    def __init__(self) -> None:
        self.read: set[Path] = set()
        self.written: set[Path] = set()

    def note(self, path: Path, flags: int) -> None:
        """Record that `path` is being opened with these `os.open` flags."""
        if flags & (os.O_WRONLY | os.O_RDWR):
            self.written.add(path)
        elif path not in self.written and not str(path).startswith(("/proc/", "/sys/")):
            self.read.add(path)

    def inputs(self) -> list[Path]:
        """Return the files that were read, without Python's own and those of installed packages."""
        return [path for path in self.read if path.is_file() and not is_installed(str(path))]


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or isinstance(arguments[0], int):
        return
    for frame, _ in islice(walk_stack(sys._getframe()), _READER_DEPTH):
        if frame.f_globals.get("__name__") in ("importlib._bootstrap_external", "linecache"):
            return
        if _FILES in frame.f_globals:
            frame.f_globals[_FILES].note(Path(os.fsdecode(arguments[0])).absolute(), arguments[2])
            return


@cache
def _start_auditing() -> None:
    sys.addaudithook(_audit)


def _variables(owner: object) -> dict[str, Any]:
    """Return what a module or class holds, without Python's own bookkeeping and imported modules."""
    return {
        name: value
        for name, value in vars(owner).items()
        if (callable(value) or not name.startswith("__")) and not isinstance(value, ModuleType)
    }


class _Hasher(pickle.Pickler):
    """Walks an object as pickle does, and also into a user's functions and classes. Nothing is unpickled."""

    def __init__(self, covered: Mapping[int, object]) -> None:
        self.hash, self._covered = hashlib.sha256(), covered
        super().__init__(SimpleNamespace(write=self.hash.update))

    def reducer_override(self, value: Any) -> Any:
        if value is tuple:
            return NotImplemented
        if id(value) in self._covered:
            return tuple, (id(value),)
        inside: Any = None
        if isinstance(value, type | FunctionType):
            if str(value.__module__).startswith(PACKAGE):
                held = [
                    getattr(value, key, None) for key in ("__defaults__", "__kwdefaults__", "__closure__")
                ]
                inside = _variables(value), held
        elif isinstance(value, torch.Tensor):
            inside = value.detach().to_dense().cpu().flatten().clone().view(torch.uint8).numpy().tobytes()
        elif isinstance(value, CellType | GeneratorType | staticmethod | classmethod):
            inside = gc.get_referents(value)
        elif hasattr(type(value), "cache_info") and str(value.__module__).startswith(PACKAGE):
            inside = value.cache_info().currsize
        else:
            with suppress(Exception):  # a file, a lock or a module cannot be looked into
                reduced = value.__reduce_ex__(4)
                if isinstance(reduced, tuple):
                    return reduced
        return tuple, (getattr(value, "__qualname__", None),), inside


class Watch:
    """Loads a user's code for one run, and tells what it has changed and read since."""

    def __init__(self) -> None:
        self.files: dict[CustomCode, Files] = defaultdict(Files)
        self._views: list[Callable[[], Mapping[str, Any]]] = []
        self._covered: dict[int, object] = {}
        self._start: dict[str, str] = {}

    def load(self, code: CustomCode) -> partial[Any]:
        """Import `code` afresh, and return its target with the arguments filled in."""
        _start_auditing()
        bound = code.load(partial(self._importing, code))
        self.add(lambda: {f"the arguments of {code.target}": (bound.args, bound.keywords)})
        return bound

    def function(self, code: CustomCode) -> Callable[..., Any]:
        """Return the target of `code` as something to call many times. A class is first instantiated."""
        bound = self.load(code)
        if not isinstance(bound.func, type):
            return bound
        instance = bound()
        self.add(lambda: {f"the {code.target} object": instance})
        return instance

    @contextmanager
    def _importing(self, code: CustomCode, module: ModuleType) -> Iterator[None]:
        vars(module)[_FILES] = self.files[code]
        yield
        name = module.__name__.partition(".")[2]
        self.add(lambda: {f"{name}.{key}": value for key, value in _variables(module).items()})

    def cover(self, objects: Iterable[object]) -> None:
        """Do not look inside `objects`, which are saved or watched in another way."""
        self._covered |= {id(each): each for each in objects}

    def add(self, view: Callable[[], Mapping[str, Any]]) -> None:
        """Watch the named values that `view` returns."""
        self._views.append(view)
        self._start |= self._hashes(len(self._views) - 1)

    def _hashes(self, number: int) -> dict[str, str]:
        hashes = {}
        for name, value in self._views[number]().items():
            hasher = _Hasher(self._covered)
            hasher.dump(value)
            hashes[f"{number} {name}"] = hasher.hash.hexdigest()
        return hashes

    def _snapshot(self) -> dict[str, str]:
        return {key: value for n in range(len(self._views)) for key, value in self._hashes(n).items()}

    def settle(self) -> None:
        """Count changes from now on."""
        self._start = self._snapshot()

    def changed(self) -> list[str]:
        """Return the names of the watched values that are not as they were."""
        now = self._snapshot()
        return [key.partition(" ")[2] for key in now | self._start if now.get(key) != self._start.get(key)]

    def check_files(self) -> None:
        """Raise `InputError` if the code has read a file that is not, as it now stands, in the run's id."""
        for code, files in self.files.items():
            for path in files.inputs():
                if code.source and not code.source.records(path):
                    raise InputError(
                        f"{code.target} reads {path}, which has changed or is not in the run's id: "
                        "give its path as an argument, and run the command again"
                    )
