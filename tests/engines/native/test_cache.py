"""The compile cache, with a library of one line in place of the engine."""

import ctypes
import errno
import fcntl
import os
import shutil

import pytest

from cwcc.engines.native import build
from cwcc.spec import ModelSpec


@pytest.fixture(autouse=True)
def tiny_engine(tmp_path, monkeypatch):
    (tmp_path / "memory.hpp").touch()
    source = 'extern "C" __attribute__((visibility("default"))) int dim() { return CWCC_DIM; }'
    (tmp_path / "library.cpp").write_text(source)
    monkeypatch.setattr(build, "SOURCES", tmp_path)
    monkeypatch.setenv("CWCC_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CXX", raising=False)


def dim():
    return ctypes.CDLL(str(build.prepare(ModelSpec()))).dim()


@pytest.mark.parametrize("suffix", [".so", ".json"])
def test_a_file_that_is_cut_short_is_built_again(suffix):
    path = build.prepare(ModelSpec()).with_suffix(suffix)
    size = path.stat().st_size
    os.truncate(path, size // 2)
    assert dim() == 64 and path.stat().st_size == size


def test_a_filled_cache_serves_without_a_compiler(tmp_path, monkeypatch):
    description = build.describe(ModelSpec())
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(build, "find_spec", lambda name: None)
    assert (dim(), build.obstacle(ModelSpec()), build.describe(ModelSpec())) == (64, None, description)
    assert "no C++ compiler" in build.obstacle(ModelSpec(dim=32))


def test_a_named_instruction_set_is_recorded_and_serves_other_cpus(monkeypatch):
    monkeypatch.setenv("CWCC_CXXFLAGS", "-DANY_CPU")
    library = build.prepare(ModelSpec())
    monkeypatch.setattr(build, "_cpu", lambda: ["model name: another"])
    assert build.prepare(ModelSpec()) == library and "-DANY_CPU" in build.describe(ModelSpec())


def test_a_stub_that_only_fails_gives_way_to_the_next_compiler(tmp_path, monkeypatch):
    if not (shutil.which("g++") or shutil.which("clang++")):
        pytest.skip("needs a compiler by another name than c++")
    (tmp_path / "c++").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "c++").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert build.obstacle(ModelSpec()) is None and dim() == 64


def test_a_file_system_without_locks_still_builds(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    assert dim() == 64
