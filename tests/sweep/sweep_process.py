"""`run_sweeps` as a program, for tests that signal and kill it. It starts faster than the command line."""

import json
import sys
from pathlib import Path

from cwcc.spec import RunSpec
from cwcc.sweep import launch
from cwcc.sweep.launcher import Launcher
from cwcc.sweep.sweep import Member, Sweep

if __name__ == "__main__":
    launch.CHECKPOINT_SECONDS = 0.05
    members = tuple(Member(None, RunSpec.from_dict(config)) for config in json.loads(sys.argv[2]))
    two_workers = Launcher(settings={"n_jobs": 2})
    sys.exit(launch.run_sweeps([Sweep(None, "train these", members)], Path(sys.argv[1]), two_workers).status)
