"""Compiles the engine on first use, and caches it by source, shape, compiler and CPU.

A machine with no working compiler uses whatever another compiler has left in the cache for its CPU.

`CXX` names the compiler. `CWCC_CXXFLAGS` replaces the flag that targets this CPU.
`CWCC_CACHE` moves the cache.
"""

import atexit
import hashlib
import json
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from cwcc.record import digest
from cwcc.spec import ModelSpec

SOURCES = Path(__file__).parent / "src"
# No -ffast-math: it would hide NaN, and change the float mode of the whole process.
FLAGS = ("-std=c++17", "-O2", "-ffp-contract=fast", "-fno-math-errno", "-fno-exceptions", "-fno-rtti")
_ADVICE = (
    'for about ten times the speed, install g++ or clang++, or run `pip install ".[compiler]"` in the clone'
)


class BuildError(RuntimeError):
    """The first line says why there is no native engine; the compiler's output follows."""


def prepare(model: ModelSpec) -> Path:
    """Return the shared library for this model's width and heads. Raises `BuildError` if there is none."""
    return shared_library(SOURCES / "library.cpp", *shape_flags(model))


def describe(model: ModelSpec) -> str:
    """Return what settles the last bits of the library for `model`: its compiler and the CPU it targets."""
    return json.loads(prepare(model).with_suffix(".json").read_bytes())["build"]


def shape_flags(model: ModelSpec) -> tuple[str, str]:
    """Return the compiler flags that fix the width and the heads of `model`."""
    return f"-DCWCC_DIM={model.dim}", f"-DCWCC_HEADS={model.heads}"


def obstacle(model: ModelSpec) -> str | None:
    """Return why there can be no library for `model` here, and what to do about it; or None if there can."""
    if _cached(SOURCES / "library.cpp", shape_flags(model)):
        return None
    try:
        shared_library(SOURCES / "memory.hpp")  # small, and uses every extension that the engine does
    except BuildError as error:
        return f"{str(error).splitlines()[0]}; {_ADVICE}"
    return None


def shared_library(source: Path, *defines: str) -> Path:
    """Return `source` compiled with `defines` by the first compiler that works, from the cache if it can."""
    compilers, failures = _compilers(), []
    for compiler in compilers:
        library = _cached(source, defines, compiler)
        if library:
            return library
    for compiler in compilers:  # on macOS without the developer tools, `c++` is a stub that only fails
        try:
            return _compile(source, defines, compiler)
        except BuildError as error:
            failures.append(error)
    library = _cached(source, defines)
    if library is None:
        raise failures[0] if failures else BuildError("no C++ compiler was found")
    return library


def _flags(defines: tuple[str, ...]) -> list[str]:
    return [*FLAGS, *_target_flags(), *defines, "-shared", "-fPIC", "-fvisibility=hidden"]


def _file_name(source: Path, defines: tuple[str, ...], compiler: list[str] | None) -> str:
    """With no compiler, a pattern that matches the libraries of all of them."""
    machine = [platform.system(), platform.machine(), *platform.libc_ver(), *_targeted_cpu()]
    stem = f"{source.stem}-{digest([_source_digest(source), _flags(defines), machine])}"
    if compiler is None:
        return f"{stem}-*.so"
    try:
        program = Path(compiler[0]).resolve().stat()
    except OSError:
        return f"{stem}-absent.so"
    return f"{stem}-{digest([compiler, program.st_size, program.st_mtime])}.so"


def _cached(source: Path, defines: tuple[str, ...], compiler: list[str] | None = None) -> Path | None:
    """Only a library that matches its checksum counts: loading one that is cut short kills the process."""
    name = _file_name(source, defines, compiler)
    for directory in _cache_directories(os.environ.get("CWCC_CACHE")):
        for library in sorted(directory.glob(name)) if compiler is None else [directory / name]:
            with suppress(OSError, ValueError, KeyError, TypeError):
                record = json.loads(library.with_suffix(".json").read_bytes())
                if record["sha256"] == _sha256(library) and isinstance(record["build"], str):
                    return library
    return None


def _compile(source: Path, defines: tuple[str, ...], compiler: list[str]) -> Path:
    library = _cache_directories(os.environ.get("CWCC_CACHE"))[-1] / _file_name(source, defines, compiler)
    with ExitStack() as stack:
        # The lock only saves work. The rename is what keeps a half-written library from being loaded.
        with suppress(OSError, NotImplementedError):
            stack.enter_context(FileLock(library.with_suffix(".lock")))
        ready = _cached(source, defines, compiler)
        if ready:
            return ready
        partial = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=library.parent))) / library.name
        command = [*compiler, *_flags(defines), f"-I{SOURCES}", "-x", "c++", str(source), "-o", str(partial)]
        done = _run(command)
        if done.returncode or not partial.exists():
            raise BuildError(f"{compiler[0]} cannot compile C++17\n{shlex.join(command)}\n{done.stderr}")
        version = _run([*compiler, "--version"]).stdout.partition("\n")[0]
        cpu = [line.partition(":")[2].strip() for line in _targeted_cpu() if line.startswith("model name")]
        record = {
            "sha256": _sha256(partial),
            "build": ", ".join([version, platform.machine(), *_target_flags(), *cpu]),
        }
        partial.with_suffix(".json").write_text(json.dumps(record))
        partial.replace(library)
        partial.with_suffix(".json").replace(library.with_suffix(".json"))
    return library


def _run(command: list[str]) -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except OSError as error:
        raise BuildError(f"{command[0]} cannot be run: {error.strerror}") from None


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@cache
def _source_digest(source: Path) -> str:
    return digest([path.read_text(encoding="utf-8") for path in [source, *sorted(SOURCES.glob("*.hpp"))]])


def _compilers() -> list[list[str]]:
    chosen = shlex.split(os.environ.get("CXX", ""))
    if chosen:
        return [[shutil.which(chosen[0]) or chosen[0], *chosen[1:]]]
    found = [[path] for path in map(shutil.which, ("c++", "g++", "clang++")) if path]
    zig = find_spec("ziglang")
    if zig and zig.origin:
        found.append([str(Path(zig.origin).with_name("zig")), "cc"])  # `zig c++` would first build libc++
    return found


def _target_flags() -> list[str]:
    # Every 64-bit Arm has NEON, which is all that the engine uses there.
    default = "-march=native" if platform.machine().lower() in ("x86_64", "amd64") else ""
    return shlex.split(os.environ.get("CWCC_CXXFLAGS", default))


def _targeted_cpu() -> list[str]:
    """Nothing if the flags name an instruction set, so that one library then serves every node."""
    return _cpu() if "native" in " ".join([*_target_flags(), os.environ.get("CXX", "")]) else []


@cache
def _cpu() -> list[str]:
    """Enough to tell apart the nodes of a mixed cluster that share one cache."""
    try:
        first = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    except OSError:
        first = []
    telling = "model", "cpu family", "flags", "Features", "CPU part"
    return [line for line in first if line.startswith(telling)]


@cache
def _cache_directories(chosen: str | None) -> list[Path]:
    """Where to look for libraries. New ones go to the last."""
    directory = Path(chosen).absolute() if chosen else user_cache_path("cwcc")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:  # a read-only home, as on some compute nodes: what it lacks is compiled in each process
        scratch = Path(tempfile.mkdtemp(prefix="cwcc-"))
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        return [directory, scratch]
    return [directory]
