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
    return {
        "cwcc": cwcc.__version__,
        "torch": torch,
        "numpy": np.__version__,
        "python": platform.python_version(),
        "cpu": _cpu(),
    }


def _cpu() -> str:
    if platform.system() == "Darwin":
        return subprocess.getoutput("sysctl -n machdep.cpu.brand_string")
    with suppress(OSError, IndexError):
        return re.findall(r"model name\s*: *(.*\S)", Path("/proc/cpuinfo").read_text())[0]
    return platform.machine()
