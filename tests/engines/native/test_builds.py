import os
import platform
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from cwcc.engines.native import build
from cwcc.spec import ModelSpec

SELFTEST = Path(__file__).with_name("selftest.cpp")
SANITIZE = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-DCWCC_SEPARATE_ARRAYS"]
X86 = platform.machine() == "x86_64"
TRAIN = """
import sys
from cwcc.engines.trainer import Trainer
from cwcc.spec import ModelSpec, RunSpec
trainer = Trainer(RunSpec(model=ModelSpec(dim=16)))
trainer.advance(20)
print(trainer.metrics()["train_loss"])
assert "torch" not in sys.modules
"""


def selftest(directory, *flags, compiler="c++", emulator=()):
    """Builds without a warning, runs, and returns the losses."""
    shape = build.shape_flags(ModelSpec(dim=21, heads=3))
    options = [*build.FLAGS, *shape, "-Wall", "-Wextra", "-Werror", f"-I{build.SOURCES}", *flags]
    subprocess.run([compiler, *options, SELFTEST, "-o", directory / "selftest"], check=True)
    output = subprocess.run(
        [*emulator, directory / "selftest"], check=True, stdout=subprocess.PIPE, text=True
    )
    losses = [float(line) for line in output.stdout.split()]
    assert len(losses) == 16 and np.isfinite(losses).all()
    return losses


@pytest.fixture(scope="module")
def losses_here(tmp_path_factory):
    return selftest(tmp_path_factory.mktemp("here"), *(["-march=native"] if X86 else []))


@pytest.mark.extended
def test_under_the_address_and_undefined_behaviour_sanitizers(losses_here, tmp_path):
    losses = selftest(tmp_path, *SANITIZE, *(["-march=native"] if X86 else []))
    np.testing.assert_allclose(losses, losses_here, rtol=1e-5)


@pytest.mark.extended
@pytest.mark.skipif(not X86, reason="needs an x86 CPU")
@pytest.mark.parametrize("target", ["haswell", "x86-64"], ids=["avx2", "sse2"])
def test_narrower_vectors_give_the_same_losses(losses_here, tmp_path, target):
    np.testing.assert_allclose(selftest(tmp_path, f"-march={target}"), losses_here, rtol=1e-5)


@pytest.mark.extended
@pytest.mark.skipif(
    not (shutil.which("aarch64-linux-gnu-g++") and shutil.which("qemu-aarch64")),
    reason="needs g++-aarch64-linux-gnu and qemu-user",
)
def test_neon_under_emulation_gives_the_same_losses(losses_here, tmp_path):
    losses = selftest(tmp_path, "-static", compiler="aarch64-linux-gnu-g++", emulator=["qemu-aarch64"])
    np.testing.assert_allclose(losses, losses_here, rtol=1e-5)


def train(**environment):
    command = [sys.executable, "-c", TRAIN]
    return subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True)


def loss_of(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return float(output)


@pytest.mark.extended
def test_workers_that_start_together_compile_once_and_import_no_torch(tmp_path):
    compiler = tmp_path / "counting c++"
    compiler.write_text(f'#!/bin/sh\n[ "$1" = --version ] || echo >> "{tmp_path}/calls"\nexec c++ "$@"\n')
    compiler.chmod(0o755)
    workers = [train(CXX=f"'{compiler}'", CWCC_CACHE=str(tmp_path / "cache")) for _ in range(3)]
    assert len({loss_of(worker) for worker in workers}) == 1
    assert (tmp_path / "calls").read_text() == "\n"


def test_a_native_worker_imports_no_torch():
    assert loss_of(train()) > 0


@pytest.mark.extended
@pytest.mark.skipif(not find_spec("ziglang"), reason="needs the compiler extra")
def test_zig_serves_where_there_is_no_compiler_and_no_writable_cache(tmp_path):
    (tmp_path / "file").touch()
    loss = loss_of(train(PATH=str(tmp_path), CXX="", CWCC_CACHE=str(tmp_path / "file" / "cache")))
    assert loss == pytest.approx(loss_of(train()), rel=1e-5)
