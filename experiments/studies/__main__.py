"""Train what a study lacks, then rewrite its table of runs, its figure and the tables on its page.

    python -m experiments.studies NAME [key=value ...] [--output-dir DIR] [--no-train]

Finished runs are added to experiments/results/runs/ when a round ends or is interrupted. Commit that file,
and the same command continues from it on any machine. Overrides, such as a launcher, go to every run.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from experiments import reproduction
from experiments.studies import cliff, dense_scan, interventions, travel, triggered
from experiments.studies.study import ROOT

STUDIES = {
    module.__name__.rpartition(".")[2]: module.STUDY
    for module in (reproduction, cliff, dense_scan, triggered, travel, interventions)
}


def main(argv: Sequence[str] | None = None, root: Path = ROOT) -> int:
    """Run the command line `argv` for the project at `root`, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", choices=STUDIES)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--output-dir", type=Path, default=Path("outputs"), metavar="DIR")
    parser.add_argument("--no-train", action="store_true", help="only remake the page from the table of runs")
    given = parser.parse_intermixed_args(argv)
    return STUDIES[given.name].conduct(root, given.output_dir, given.overrides, train=not given.no_train)


if __name__ == "__main__":
    sys.exit(main())
