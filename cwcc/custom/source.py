"""A frozen copy of a target's file and of the local modules that it imports, found without running them.

Runs execute this copy and never the files, so an edit cannot reach a run whose id was made before it.
"""

import ast
import hashlib
import json
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, find_spec, resolve_name
from pathlib import Path

from cwcc.errors import InputError
from cwcc.record import digest

TARGET = "_target_"
NEVER_COPIED = ("cwcc", "numpy", "torch", "__main__")
_NOTES = "notes.txt"  # among a copy's files: what else its runs depend on


@dataclass(frozen=True, eq=False)
class Source:
    """The text of a user's Python files."""

    files: Mapping[str, str]  # text by import path, as `nets/gru.py` or `nets/__init__.py`
    origins: Mapping[str, str] = field(default_factory=dict)  # where each was read; never stored

    @cached_property
    def digest(self) -> str:
        """A hash of the files, which goes into run ids."""
        return digest(self.files)

    def to_bytes(self) -> bytes:
        """Return the files as the JSON that the store keeps."""
        return json.dumps(self.files, indent=1, sort_keys=True).encode()

    def file_of(self, module: str) -> str | None:
        """Return the file that holds the dotted `module`, or None if the copy lacks it."""
        stem = module.replace(".", "/")
        return next((name for name in (f"{stem}/__init__.py", f"{stem}.py") if name in self.files), None)

    def noting(self, read: Iterable[Path], remarks: Iterable[str]) -> "Source":
        """Return a copy whose digest also covers the files that the code has `read`, and any `remarks`."""
        lines = sorted({*map(_file_note, read), *remarks})
        return Source({**self.files, _NOTES: "\n".join(lines)}, self.origins) if lines else self

    def records(self, path: Path) -> bool:
        """Return whether the digest covers the file at `path` as it now is."""
        return _file_note(path) in self.files.get(_NOTES, "").split("\n")


def _file_note(path: Path) -> str:
    status = path.stat()
    return f"reads {path.name!r} {_sha256(path, status.st_ctime_ns, status.st_size)}"


@cache
def _sha256(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def is_installed(path: str) -> bool:
    """Return whether a file is Python's own or a package manager's. An editable install is neither."""
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    place = Path(path).resolve()
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts) or any(
        place.is_relative_to(Path(library).resolve()) for library in libraries
    )


def collect(targets: Sequence[str], directories: Sequence[Path]) -> Source:
    """Return a copy of the source of `targets`, of which the first is the part itself.

    `directories` are searched before Python's own path.
    """
    invalidate_caches()
    walk = _Walk([*map(str, directories), *sys.path], targets[0].partition(".")[0])
    for target in targets:
        walk.add(target)
    source = Source(walk.files, walk.origins)
    if not source.file_of(walk.home) and not targets[0].startswith("torch.optim."):
        if walk.home == "__main__":
            name = targets[0].rpartition(".")[2]
            raise InputError(
                f"{name} is defined in the script or notebook itself, which workers cannot import: "
                f"move it into a file such as mine.py, and name mine.{name}"
            )
        if walk.home in NEVER_COPIED or walk.home in sys.stdlib_module_names:
            raise InputError(f"{walk.home} is not your own code: name a function of yours that calls it")
        places = ", ".join(map(str, directories))
        raise InputError(f"there is no {walk.home}.py or {walk.home}/ in {places}, nor on Python's path")
    return source


class _Walk:
    def __init__(self, path: list[str], home: str) -> None:
        self._path = path
        self.home = home  # the target's package, which is copied even if it is installed
        self.files: dict[str, str] = {}
        self.origins: dict[str, str] = {}
        self._inside: dict[str, list[str]] = {}  # for each name met, where its submodules are

    def add(self, dotted: str) -> None:
        """Every local module along a dotted name, whose end may be an attribute."""
        parent, _, last = dotted.rpartition(".")
        if parent:
            self.add(parent)
        if dotted in self._inside:
            return
        self._inside[dotted] = []
        found = PathFinder.find_spec(last, self._inside[parent]) if parent else self._top_level(last)
        if found is None:
            return
        self._inside[dotted] = list(found.submodule_search_locations or ())
        name = dotted.replace(".", "/") + ("/__init__.py" if self._inside[dotted] else ".py")
        if found.origin is None:  # a directory with no __init__.py
            self.files[name] = ""
        elif found.origin.endswith(".py"):
            self.files[name], tree = _read(Path(found.origin))
            self.origins[name] = found.origin
            for imported in _imports(tree, dotted if self._inside[dotted] else parent):
                self.add(imported)

    def _top_level(self, name: str) -> ModuleSpec | None:
        if name in NEVER_COPIED or name in sys.builtin_module_names:
            return None
        found = PathFinder.find_spec(name, self._path)
        if found is None and name not in sys.stdlib_module_names:
            with suppress(ImportError, ValueError):
                found = find_spec(name)  # an editable install has a finder of its own
        if found is None or (name == self.home and name not in sys.stdlib_module_names):
            return found
        places = [found.origin] if found.origin else found.submodule_search_locations or ()
        return None if any(map(is_installed, places)) else found


def _read(path: Path) -> tuple[str, ast.Module]:
    """Neither its encoding nor its line endings change a file's text."""
    try:
        text = decode_source(path.read_bytes())
        return text, ast.parse(text)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except SyntaxError as error:
        place = f"{path}, line {error.lineno}" if error.lineno else path
        raise InputError(f"{place}: {error.msg}") from None
    except ValueError:
        raise InputError(f"{path}: not Python source; save it as UTF-8") from None


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    """What every import statement names, those inside functions too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # it climbs out of its package, and says so if it is ever run
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)
