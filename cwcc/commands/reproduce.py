"""`cwcc reproduce [E2a …] [overrides]`: run the paper as one tree, draw it, and judge its claims."""

import argparse
import sys
from dataclasses import replace

from cwcc.cli import INTERRUPTED
from cwcc.config.arguments import command_line, parse_arguments
from cwcc.errors import InputError
from cwcc.paper.values import EXPERIMENTS, PRESETS

_BY_NAME = {word.lower(): name for label, name in PRESETS.items() for word in (name, label)}
_EXAMPLE = "example: cwcc reproduce E2a E7 seed=auto"


def configure(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments and help to `parser`."""
    rows = [f"  {about.label:<5}{name:<15}{about.title}" for name, about in EXPERIMENTS.items()]
    parser.epilog = "\n".join(["experiments:", *rows, "", _EXAMPLE])
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    add("words", nargs=argparse.REMAINDER, metavar="EXPERIMENT", help="all by default; then any overrides")
    # The remainder begins at the first word that is no flag, so flags that may come before it are named here.
    add("--dry-run", action="store_true", help="only print the cost")
    add("--config-dir", "-cd", action="append", default=[], metavar="DIR", help="more config groups")
    add("--multirun", "-m", action="store_true", help=argparse.SUPPRESS)
    parser.set_defaults(print_help=parser.print_help)


def _as_training(given: argparse.Namespace) -> list[str]:
    """Return the same request as overrides for `python -m cwcc.train`."""
    settings, wanted = [], set()
    for word in given.overrides:
        if word.lstrip("+~").startswith("experiment"):
            raise InputError("name experiments as plain words, as in: cwcc reproduce E2a E7")
        if "=" in word or word.startswith("~"):
            settings.append(word)
            continue
        for name in word.strip(",").split(","):
            if name.lower() not in _BY_NAME:
                raise InputError(f"unknown experiment {name!r}; choose from {', '.join(PRESETS)}")
            wanted.add(_BY_NAME[name.lower()])
    presets = ",".join(name for name in EXPERIMENTS if name in wanted or not wanted)
    flags = [f"--config-dir={path}" for path in given.config_dir]
    return [f"+experiment={presets}", *settings, *flags, f"--config-name={given.config_name}"]


def run(arguments: argparse.Namespace) -> int:
    """Train and judge the experiments in `arguments`, print the verdicts, and return the exit status."""
    words = [*arguments.words, *(f"--config-dir={path}" for path in arguments.config_dir)]
    given = parse_arguments(words)
    if given.help:
        arguments.print_help()
        return 0
    if given.shows:
        raise InputError("--cfg and --info go with cwcc train")
    overrides = _as_training(given)

    from cwcc.config.request import read_request
    from cwcc.paper.claims.publish import publish
    from cwcc.paper.claims.training import question_of
    from cwcc.search.question import ask

    request = read_request(overrides)
    sweeps = [replace(sweep, command=command_line("cwcc reproduce", words)) for sweep in request.sweeps]
    request = replace(request, sweeps=sweeps, dry_run=arguments.dry_run or given.dry_run)
    outcome, _ = ask(request, question_of(request))
    if outcome is None or outcome.status == INTERRUPTED:
        return outcome.status if outcome else 0
    try:
        print(publish(request.output_dir, outcome.directories))
    except (InputError, OSError) as error:  # the input was good, so this is not status 2
        print(f"error: the runs are stored, but not all was written about them: {error}", file=sys.stderr)
        return 1
    return outcome.status
