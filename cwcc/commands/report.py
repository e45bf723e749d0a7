"""`cwcc report [DIR]`: one HTML page about an outputs directory, and exports of what is in it."""

import argparse
import sys
import warnings
from pathlib import Path

from cwcc.errors import InputError
from cwcc.store import Store


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add = parser.add_argument
    add("directory", nargs="?", type=Path, default=Path("outputs"), metavar="DIR", help="default: outputs")
    add("-o", "--output", type=Path, metavar="FILE", help="default: DIR/report.html")
    add("--name", action="append", default=[], help="only sweeps that were given this name=")
    add("--tag", action="append", default=[], help="only sweeps that have this among their tags=")
    add("--paper", action="store_true", default=None, help="show the paper's values whatever the settings")
    add("--export", type=Path, metavar="FOLDER", help="also write figures (PNG, PDF) and tables (CSV, LaTeX)")
    add("--tensorboard", type=Path, metavar="LOGDIR", help="also write every run's curves for TensorBoard")
    add("--reasoning", type=float, metavar="ACC", help="a run reasons above this OOD accuracy (default 0.5)")
    add(
        "--fitted",
        type=float,
        default=0.9,
        metavar="ACC",
        help="else it memorises from this training accuracy",
    )


def run(arguments: argparse.Namespace) -> int:
    """Write the report and the exports that `arguments` ask for, and return the exit status."""
    root, logdir = Store.open(arguments.directory).root, arguments.tensorboard
    from cwcc import analysis
    from cwcc.analysis.labels import count, printable
    from cwcc.analysis.tensorboard import require_tensorboard

    def tell(line: str) -> None:
        print(printable(line), file=sys.stderr)

    thresholds = analysis.Thresholds(arguments.reasoning, arguments.fitted)
    chosen = {"name": arguments.name, "tags": arguments.tag}
    options = {"thresholds": thresholds, "paper": arguments.paper, "export": arguments.export}
    try:
        if logdir:
            require_tensorboard()
            logdir.expanduser().mkdir(parents=True, exist_ok=True)
        print(f"Wrote {analysis.write_report(root, arguments.output, tell=tell, **chosen, **options)}")
        if arguments.export:
            print(f"Wrote figures and tables under {arguments.export}")
        if logdir:
            with warnings.catch_warnings(action="ignore"):  # the report has named the damaged files
                curves = analysis.load_metrics(root, keep_duplicates=True, **chosen)
            written = analysis.export_tensorboard(curves, logdir)
            print(f"Wrote the curves of {count(len(written), 'run')} under {logdir}")
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}") from None
    return 0
