"""The package installs from a clone, a wheel and a git URL, and trains from another directory."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.extended

ROOT = Path(__file__).parents[1]
# The dependencies are those of this environment. With hatchling at hand, nothing is downloaded.
PIP_FLAGS = [
    "--no-deps",
    "--no-cache-dir",
    *(["--no-build-isolation", "--no-index"] * bool(find_spec("hatchling"))),
]


def run(*command, cwd, **variables):
    outside = {key: value for key, value in os.environ.items() if not key.startswith(("GIT_", "PYTHONPATH"))}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=outside | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(directory) for path in paths}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree's package, as a repository of its own."""
    clone = tmp_path_factory.mktemp("clone")
    for name in ("cwcc", "conf"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, clone)
    settings = ("user.name=test", "user.email=test@example.invalid", "commit.gpgsign=false")
    git = ["git", *(word for setting in settings for word in ("-c", setting))]
    for words in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Copy the package"]):
        run(*git, *words, cwd=clone)
    return clone


@pytest.mark.parametrize("source", ["clone", "wheel", "git URL"])
def test_an_install_trains_from_any_directory(clone, tmp_path, source):
    site, elsewhere = tmp_path / "site packages", tmp_path / "elsewhere"
    elsewhere.mkdir()
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    requirement = f"git+{clone.as_uri()}" if source == "git URL" else clone
    if source == "wheel":
        run(*pip, "wheel", *PIP_FLAGS, "--wheel-dir", tmp_path, clone, cwd=elsewhere)
        (requirement,) = tmp_path.glob("cwcc-*-py3-none-any.whl")
    run(*pip, "install", *PIP_FLAGS, "--target", site, requirement, cwd=elsewhere)

    # Everything ships: the C++ sources, the report's templates and the config files.
    configs = {"conf" / path for path in files_in(clone / "conf")}
    assert files_in(site / "cwcc") == files_in(clone / "cwcc") | configs
    assert list(site.glob("cwcc-*.dist-info/licenses/LICENSE"))

    def installed(*command):
        return run(*command, cwd=elsewhere, PYTHONPATH=str(site))

    where = installed(sys.executable, "-c", "from cwcc.config.catalog import BUILT_IN; print(BUILT_IN)")
    assert Path(where.strip()) == (site / "cwcc" / "conf").resolve()
    composing = (
        "import hydra\nwith hydra.initialize_config_module('cwcc.conf', version_base='1.3'):\n"
        "    print(hydra.utils.instantiate(hydra.compose('config', ['schedule.start=10%']).schedule).start)"
    )
    assert installed(sys.executable, "-c", composing) == "2000\n"
    line = "+experiment=window_scan -m seed=0 steps=40 model.dim=16 engine=native hydra.launcher.n_jobs=1"
    assert "constant" in installed(sys.executable, "-m", "cwcc.train", *line.split())
    assert [path.name for path in elsewhere.iterdir()] == ["outputs"]
    assert len(list(elsewhere.glob("outputs/runs/*/result.json"))) == 9
    assert "window_scan" in installed(site / "bin" / "cwcc", "status")
