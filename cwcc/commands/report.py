"""`cwcc report [DIR]`: one HTML page about an outputs directory, and exports of what is in it."""

import argparse
import os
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
    add("--paper", action="store_true", help="show the paper's values even for runs with other settings")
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


def _require_writable(path: Path, *, folder: bool) -> None:
    path = path.expanduser().absolute()
    nearest = next(place for place in (path, *path.parents)[0 if folder else 1 :] if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        cause = "is read-only" if nearest.is_dir() else "is not a directory"
        raise InputError(f"cannot write {path}: {nearest} {cause}" + ("" if folder else "; see --output"))


def run(arguments: argparse.Namespace) -> int:
    """Write the report and the exports that `arguments` ask for, and return the exit status."""
    root = Store.open(arguments.directory).root
    _require_writable(arguments.output or root / "report.html", folder=False)
    for folder in filter(None, (arguments.export, arguments.tensorboard)):
        _require_writable(folder, folder=True)

    from cwcc.analysis.labels import count, printable
    from cwcc.analysis.load import LoadWarning, load_metrics
    from cwcc.analysis.outcomes import Thresholds
    from cwcc.analysis.tensorboard import export_tensorboard, require_tensorboard

    thresholds = Thresholds(arguments.reasoning, arguments.fitted)
    if arguments.tensorboard:
        require_tensorboard()

    from cwcc.paper.report import write_report

    def tell(line: str) -> None:
        print(printable(line), file=sys.stderr)

    try:
        options = {"thresholds": thresholds, "paper": arguments.paper or None, "export": arguments.export}
        chosen = {"name": arguments.name, "tags": arguments.tag}
        print(f"Wrote {write_report(root, arguments.output, tell=tell, **chosen, **options)}")
        if arguments.export:
            print(f"Wrote figures and tables under {arguments.export}")
        if arguments.tensorboard:
            with warnings.catch_warnings(action="ignore", category=LoadWarning):  # the report has named them
                written = export_tensorboard(
                    load_metrics(root, keep_duplicates=True, **chosen), arguments.tensorboard
                )
            print(f"Wrote the curves of {count(len(written), 'run')} under {arguments.tensorboard}")
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}") from None
    return 0
