"""Train what a study lacks, then rewrite its table of runs, its figure and the tables on its page.

    python -m experiments.studies NAME [key=value ...] [--output-dir DIR] [--no-train]

The same command again resumes. Overrides, such as a launcher, go to every run.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from cwcc.errors import InputError
from cwcc.search.probes import Unfinished
from experiments.studies import cliff, dense_scan, predictor, travel, triggered
from experiments.studies.study import Lab

STUDIES = {
    module.__name__.rpartition(".")[2]: module.STUDY
    for module in (cliff, travel, dense_scan, triggered, predictor)
}


def main(argv: Sequence[str] | None = None, root: Path = Path(__file__).parents[2]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", choices=STUDIES)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--output-dir", type=Path, default=Path("outputs"), metavar="DIR")
    parser.add_argument("--no-train", action="store_true", help="only remake the page from the table of runs")
    arguments = parser.parse_intermixed_args(argv)
    study = STUDIES[arguments.name]
    try:
        if not arguments.no_train:
            study.save(root, study.collect(Lab(arguments.output_dir, arguments.overrides)))
        study.publish(root)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except Unfinished as stop:
        return stop.status
    print(f"Wrote {study.page}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
