"""`cwcc report [DIR]`: one HTML page about an outputs directory, and exports of what is in it."""

import argparse
import sys
from pathlib import Path

from cwcc.errors import InputError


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
    from cwcc import analysis
    from cwcc.analysis.labels import printable
    from cwcc.analysis.tensorboard import require_tensorboard

    if arguments.tensorboard:
        require_tensorboard()
    chosen = {"name": arguments.name, "tags": arguments.tag}
    try:
        page = analysis.write_report(
            arguments.directory,
            arguments.output,
            thresholds=analysis.Thresholds(arguments.reasoning, arguments.fitted),
            paper=arguments.paper,
            export=arguments.export,
            tell=lambda line: print(printable(line), file=sys.stderr),
            **chosen,
        )
        if arguments.tensorboard:
            curves = analysis.load_metrics(arguments.directory, keep_duplicates=True, **chosen)
            analysis.export_tensorboard(curves, arguments.tensorboard)
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}") from None
    print("Wrote", *filter(None, [page, arguments.export, arguments.tensorboard]))
    return 0
