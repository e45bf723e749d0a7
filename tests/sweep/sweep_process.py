"""`run_sweeps` as a script with no `__main__` guard, for tests that signal and kill it."""

import json
import sys

from cwcc.spec import RunSpec
from cwcc.sweep import launch
from cwcc.sweep.launcher import Launcher
from cwcc.sweep.sweep import Member, Sweep

launch.CHECKPOINT_SECONDS = 0.05
members = tuple(Member(None, RunSpec.from_dict(config)) for config in json.loads(sys.argv[2]))
two_workers = Launcher(settings={"n_jobs": 2, "verbose": 1}, environment={"MARK": "set"})
sweep = Sweep(None, "train these", members)
sys.exit(
    launch.run_sweeps([sweep], sys.argv[1], two_workers, lambda _, run: print(run.run_id, flush=True)).status
)
