"""What made a result: versions and the CPU."""

import platform
import re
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
    # Of cwcc's own checkout, never of a repository that it is merely installed in.
    git = ("git", "--no-optional-locks", "--git-dir=.git")
    commit = _output(*git, "rev-parse", "HEAD")
    changed = commit and _output(*git, "status", "--porcelain", "--untracked-files=no", "cwcc")
    return {
        "cwcc": cwcc.__version__,
        "git": f"{commit}-dirty" if changed else commit,
        "torch": torch,
        "numpy": np.__version__,
        "python": platform.python_version(),
        "cpu": _cpu() or platform.machine(),
    }


def _output(*command: str) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        checkout = Path(cwcc.__file__).parents[1]
        return subprocess.check_output(
            command, cwd=checkout, stderr=subprocess.DEVNULL, text=True, timeout=10
        ).strip()
    return None


def _cpu() -> str | None:
    try:
        found = re.search(r"model name\s*: *(.*\S)", Path("/proc/cpuinfo").read_text())
    except OSError:  # macOS
        return _output("sysctl", "-n", "machdep.cpu.brand_string")
    return found[1] if found else None
