"""Train what a study lacks, then rewrite its table of runs, its figure and the tables on its page.

    python -m experiments.studies NAME [key=value ...] [--output-dir DIR] [--no-train] [--dry-run]

Commit experiments/results/, and the same command continues from it on any machine, even after an interrupt.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from experiments import reproduction
from experiments.studies import cliff, edge, facts, fate, interventions, modern, travel, triggered
from experiments.studies.study import ROOT, run_command

STUDIES = {
    each.STUDY.name: each.STUDY
    for each in (cliff, edge, facts, fate, interventions, modern, travel, triggered)
}


def main(argv: Sequence[str], root: Path = ROOT) -> int:
    """Run the command line `argv` for the project at `root`, and return the exit status."""
    name, *rest = argv or [""]
    if name == "reproduction":
        return reproduction.main(rest, root)
    if name not in STUDIES:
        print(f"{__doc__}\nNAME is one of: reproduction, {', '.join(STUDIES)}", file=sys.stderr)
        return 0 if name in ("-h", "--help") else 2
    return run_command(STUDIES[name], rest, root, __doc__)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
