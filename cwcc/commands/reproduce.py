"""`cwcc reproduce [E2a …] [overrides]`: run the paper as one tree, draw it, and judge its claims."""

import argparse
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from cwcc.cli import INTERRUPTED
from cwcc.config.arguments import command_line, parse_arguments
from cwcc.errors import InputError
from cwcc.paper.values import EXPERIMENTS

_BY_NAME = {word.lower(): name for name, about in EXPERIMENTS.items() for word in (name, about.label)}
_EXAMPLES = """\
examples:
  cwcc reproduce --dry-run                   the cost of the whole paper
  cwcc reproduce E2a E7 seed=auto            add seeds until their claims are settled
  cwcc reproduce E2a steps=2000              a small version, marked as not the paper's
  cwcc reproduce hydra/launcher=submitit_slurm

The same command again resumes. It writes claims.csv, figures/, tables/ and report.html into output_dir."""

_warn = partial(print, file=sys.stderr)


def configure(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments and help to `parser`."""
    rows = (f"  {about.label:<5}{name:<15}{about.title}" for name, about in EXPERIMENTS.items())
    parser.usage = "%(prog)s [EXPERIMENT ...] [key=value ...] [--dry-run] [--config-dir DIR]"
    parser.epilog = "\n".join(["experiments:", *rows, "", _EXAMPLES])
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    add("words", nargs=argparse.REMAINDER, metavar="EXPERIMENT", help="all by default; then any overrides")
    # The remainder begins at the first word that is no flag, so flags that may come before it are named here.
    add("--dry-run", action="store_true", help="print the plan and its cost, and train nothing")
    add("--config-dir", "-cd", action="append", default=[], metavar="DIR", help="more config groups")
    add("--multirun", "-m", action="store_true", help=argparse.SUPPRESS)
    parser.set_defaults(print_help=parser.print_help)


def _presets(words: Sequence[str]) -> list[str]:
    names = [name for word in words for name in word.strip(",").split(",")]
    for name in names:
        if name.lower() not in _BY_NAME:
            labels = ", ".join(about.label for about in EXPERIMENTS.values())
            raise InputError(
                f"unknown experiment {name!r}; choose from {labels}, and give settings as key=value"
            )
    wanted = {_BY_NAME[name.lower()] for name in names}
    return [name for name in EXPERIMENTS if name in wanted or not words]


def _as_training(given: argparse.Namespace) -> list[str]:
    """Return the same request as overrides for `python -m cwcc.train`."""
    settings = [word for word in given.overrides if "=" in word or word.startswith("~")]
    if any(re.match(r"[+~]*experiment\b", word) for word in settings):
        raise InputError("name experiments as plain words, as in: cwcc reproduce E2a E7")
    presets = _presets([word for word in given.overrides if word not in settings])
    flags = [*(f"--config-dir={path}" for path in given.config_dir), f"--config-name={given.config_name}"]
    return [f"+experiment={','.join(presets)}", *settings, *flags]


def _finish(output_dir: Path, directories: Sequence[Path]) -> str:
    from cwcc.paper.claims.publish import publish
    from cwcc.paper.report import summarise

    _warn("Drawing the figures and writing the report\n")
    for directory in directories:
        summarise(output_dir, directory)
    return publish(output_dir, [directory.name for directory in directories], _warn)


def run(arguments: argparse.Namespace) -> int:
    """Train and judge the experiments in `arguments`, print the verdicts, and return the exit status."""
    words = [*arguments.words, *(word for path in arguments.config_dir for word in ("--config-dir", path))]
    given = parse_arguments(words)
    if given.help:
        arguments.print_help()
        return 0
    if given.shows:
        raise InputError("--cfg and --info go with training: python -m cwcc.train +experiment=NAME --cfg job")
    overrides = _as_training(given)

    from cwcc.config.request import read_request
    from cwcc.paper.claims import training
    from cwcc.paper.claims.warnings import warnings_before_training

    request = read_request(overrides)
    sweeps = [replace(sweep, command=command_line("cwcc reproduce", words)) for sweep in request.sweeps]
    request = replace(request, sweeps=sweeps)
    looks = training.claim_looks(request)
    for notice in (*request.notices, *warnings_before_training(sweeps, looks)):
        _warn(notice)
    if arguments.dry_run or given.dry_run:
        print(training.estimate(request, looks))
        return 0

    outcome = training.train(request, looks)
    if outcome.status != INTERRUPTED:
        try:
            verdicts = _finish(request.output_dir, outcome.directories)
        except (InputError, OSError) as error:
            # The input was good and the runs are stored, so this is not status 2.
            _warn(f"error: the runs are stored, but not all was written about them: {error}")
            return 1
        print(verdicts)
    return outcome.status
