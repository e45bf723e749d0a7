"""Compiles the engine on first use, and caches it by source, shape, compiler and CPU.

`CXX` names the compiler. `CWCC_CXXFLAGS` replaces the flag that targets this CPU.
`CWCC_CACHE` moves the cache.
"""

import atexit
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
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
    """The shared library for this model's width and heads."""
    return shared_library(SOURCES / "library.cpp", *shape_flags(model))


def shape_flags(model: ModelSpec) -> tuple[str, str]:
    return f"-DCWCC_DIM={model.dim}", f"-DCWCC_HEADS={model.heads}"


def obstacle(model: ModelSpec) -> str | None:
    """Why the engine cannot be built here, and what to do about it; or None if it can."""
    try:
        shared_library(SOURCES / "memory.hpp")  # small, and uses every extension that the engine does
    except BuildError as error:
        return f"{str(error).splitlines()[0]}; {_ADVICE}"
    return None


def shared_library(source: Path, *defines: str) -> Path:
    """`source`, built once however many processes ask at the same time."""
    compiler = _compiler()
    flags = [*FLAGS, *_target_flags(), *defines, "-shared", "-fPIC", "-fvisibility=hidden"]
    program = Path(compiler[0]).resolve().stat()
    key = digest([_source_digest(source), compiler, program.st_size, program.st_mtime, flags, _cpu()])
    library = _cache_directory(os.environ.get("CWCC_CACHE")) / f"{source.stem}-{key}.so"
    if library.exists():
        return library
    # The lock only saves work. The rename is what keeps a half-written library from being loaded.
    with FileLock(library.with_suffix(".lock")), tempfile.TemporaryDirectory(dir=library.parent) as scratch:
        if not library.exists():
            partial = Path(scratch) / library.name
            command = [*compiler, *flags, f"-I{SOURCES}", "-x", "c++", str(source), "-o", str(partial)]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
            if done.returncode or not partial.exists():
                raise BuildError(f"{compiler[0]} cannot compile C++17\n{shlex.join(command)}\n{done.stderr}")
            partial.replace(library)
    return library


@cache
def _source_digest(source: Path) -> str:
    return digest([path.read_text(encoding="utf-8") for path in [source, *sorted(SOURCES.glob("*.hpp"))]])


def _compiler() -> list[str]:
    if chosen := shlex.split(os.environ.get("CXX", "")):
        if path := shutil.which(chosen[0]):
            return [path, *chosen[1:]]
        raise BuildError(f"CXX names {chosen[0]}, which is not a program here")
    for name in ("c++", "g++", "clang++"):
        if path := shutil.which(name):
            return [path]
    if (zig := find_spec("ziglang")) and zig.origin:
        return [str(Path(zig.origin).with_name("zig")), "cc"]  # `zig c++` would first build all of libc++
    raise BuildError("no C++ compiler was found")


def _target_flags() -> list[str]:
    # Every 64-bit Arm has NEON, which is all that the engine uses there.
    default = "-march=native" if platform.machine().lower() in ("x86_64", "amd64") else ""
    return shlex.split(os.environ.get("CWCC_CXXFLAGS", default))


@cache
def _cpu() -> list[str]:
    """Enough to tell apart the nodes of a mixed cluster that share one cache."""
    try:
        first = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    except OSError:
        first = []
    lines = [
        line for line in first if line.startswith(("model", "cpu family", "flags", "Features", "CPU part"))
    ]
    return [platform.system(), platform.machine(), *platform.libc_ver(), *lines]


@cache
def _cache_directory(chosen: str | None) -> Path:
    directory = Path(chosen).absolute() if chosen else user_cache_path("cwcc")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:  # a read-only home, as on some compute nodes: compile once for each process
        directory = Path(tempfile.mkdtemp(prefix="cwcc-"))
        atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return directory
