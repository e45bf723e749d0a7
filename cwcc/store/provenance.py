"""What made a result: versions and the CPU."""

import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np

import cwcc


@cache
def provenance() -> dict[str, str | None]:
    """Return the versions of cwcc and its main libraries, and the name of the CPU."""
    torch = None
    with suppress(metadata.PackageNotFoundError):
        torch = metadata.version("torch")  # without importing it
    return {
        "cwcc": cwcc.__version__,
        "git": _commit(),
        "torch": torch,
        "numpy": np.__version__,
        "python": platform.python_version(),
        "cpu": _cpu(),
    }


def _output(*command: str) -> str | None:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=10).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return None


def _commit() -> str | None:
    """Of cwcc's own checkout, never of a repository that it is merely installed in."""
    checkout = Path(cwcc.__file__).parents[1]
    if not (checkout / ".git").exists():
        return None
    git = ("git", "--no-optional-locks", "-C", str(checkout))
    commit = _output(*git, "rev-parse", "HEAD")
    changed = _output(*git, "status", "--porcelain", "--untracked-files=no", "cwcc")
    return f"{commit}-dirty" if commit and changed else commit


def _cpu() -> str:
    if platform.system() == "Darwin":
        return _output("sysctl", "-n", "machdep.cpu.brand_string") or platform.machine()
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        for line in lines:
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()
