"""`cwcc reproduce [E2a …] [overrides]`: run the paper as one tree, draw it, and judge its claims."""

import argparse
import sys
from dataclasses import replace

from cwcc.cli import INTERRUPTED
from cwcc.config.arguments import command_line, parse_arguments
from cwcc.errors import InputError, Parser
from cwcc.paper.values import ALIASES, EXPERIMENTS, PRESETS


def _parser() -> Parser:
    rows = [f"  {about.label:<5}{name:<15}{about.title}" for name, about in EXPERIMENTS.items()]
    parser = Parser(
        "cwcc reproduce",
        "%(prog)s [EXPERIMENT ...] [key=value ...] [--config-dir DIR] [--dry-run]",
        "Run the paper's experiments, by default all, and judge its claims.",
        "\n".join(["experiments:", *rows, "", "example: cwcc reproduce E2a E7 seed=auto"]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--dry-run", action="store_true", help="only print the cost")
    return parser


def _as_training(given: argparse.Namespace) -> list[str]:
    """Return the same request as overrides for `python -m cwcc.train`."""
    settings, wanted = [], set()
    for word in given.overrides:
        if word.lstrip("+~").startswith("experiment"):
            raise InputError("name experiments as plain words, as in: cwcc reproduce E2a E7")
        if word.lstrip("+").startswith(("metric=", "margin=", "reference=")):
            raise InputError(f"each claim has its own metric, margin and reference; leave out {word}")
        if "=" in word or word.startswith("~"):
            settings.append(word)
            continue
        for name in word.strip(",").split(","):
            preset = ALIASES.get(name.lower(), name.lower())
            if preset not in EXPERIMENTS:
                raise InputError(f"unknown experiment {name!r}; choose from {', '.join(PRESETS)}")
            wanted.add(preset)
    presets = ",".join(name for name in EXPERIMENTS if name in wanted or not wanted)
    flags = [f"--config-dir={path}" for path in given.config_dir]
    return [f"+experiment={presets}", *settings, *flags, f"--config-name={given.config_name}"]


def main(argv: list[str]) -> int:
    """Train and judge the experiments that `argv` names, print the verdicts, and return the exit status."""
    flags, words = _parser().parse_known_args(argv)
    given = parse_arguments(words)
    if given.shows:
        raise InputError("--cfg and --info go with cwcc train")
    overrides = _as_training(given)

    from cwcc.config.request import read_request
    from cwcc.paper.claims.publish import publish
    from cwcc.paper.claims.training import question_of
    from cwcc.search.question import ask

    request = read_request(overrides)
    sweeps = [replace(sweep, command=command_line("cwcc reproduce", words)) for sweep in request.sweeps]
    request = replace(request, sweeps=sweeps, dry_run=flags.dry_run)
    outcome, _ = ask(request, question_of(request))
    if outcome is None or outcome.status == INTERRUPTED:
        return outcome.status if outcome else 0
    try:
        print(publish(request.output_dir, outcome.directories))
    except (InputError, OSError) as error:  # the input was good, so this is not status 2
        print(f"error: the runs are stored, but not all was written about them: {error}", file=sys.stderr)
        return 1
    return outcome.status
