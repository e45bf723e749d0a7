"""The native engine of an earlier commit, timed in a process of its own."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cwcc.spec import RunSpec

# For each line of its input, this times some steps and an evaluation as `benchmark_speed.engine_step` does.
_SERVER = """
import json, sys, time
from cwcc.engines.trainer import Trainer
from cwcc.spec import RunSpec
trainers = {}
for line in sys.stdin:
    config, steps = json.loads(line)
    trainer = trainers[line] = trainers.get(line) or Trainer(RunSpec.from_dict(config))
    began = time.process_time()
    trainer.advance(trainer.step + steps)
    trained = time.process_time()
    trainer.metrics()
    print((trained - began) / steps + (time.process_time() - trained) / trainer.spec.eval_every, flush=True)
"""


@contextmanager
def earlier_engine(commit: str) -> Iterator[Callable[[RunSpec, int], float]]:
    """Yield a function that trains a spec for some steps at `commit`, and returns the seconds a step."""
    with tempfile.TemporaryDirectory() as tree:
        archive = subprocess.check_output(["git", "archive", commit, "cwcc"], cwd=Path(__file__).parents[2])
        subprocess.run(["tar", "-x", "-C", tree], input=archive, check=True)
        pipe = subprocess.PIPE
        # With -c, Python imports from the working directory first.
        with subprocess.Popen([sys.executable, "-c", _SERVER], cwd=tree, stdin=pipe, stdout=pipe) as server:

            def seconds(spec: RunSpec, steps: int) -> float:
                assert server.stdin and server.stdout
                config = spec.identity()  # it leaves out unused settings that the commit may not know
                del config["numerics"]
                server.stdin.write(json.dumps([config, steps]).encode() + b"\n")
                server.stdin.flush()
                return float(server.stdout.readline())

            yield seconds
