"""A training command's flags: Hydra's own, and `--dry-run`. They may stand anywhere among the overrides."""

import argparse
import shlex
from collections.abc import Sequence

from cwcc import __version__
from cwcc.errors import InputError, Parser

PROGRAM = "python -m cwcc.train"
_TOPICS = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")
_SWITCHES = {
    "--dry-run": "print the plan and its cost, and train nothing",
    "--multirun -m": "optional: several values always make a sweep",
    "--resolve": "with --cfg: resolve interpolations",
    "--help -h": "print this page",
    "--shell-completion -sc": "with install=bash: print a script for tab completion",
}


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of a training command's flags. A mistake makes it raise `InputError`."""
    parser = Parser(prog=PROGRAM, add_help=False, allow_abbrev=False, usage=argparse.SUPPRESS)
    add = parser.add_argument
    add("overrides", nargs="*", help=argparse.SUPPRESS)
    for flags, meaning in _SWITCHES.items():
        add(*flags.split(), action="store_true", help=meaning)
    directory = "--config-dir", "-cd", "--config-path", "-cp"
    add(*directory, action="append", default=[], metavar="DIR", help="more presets and config groups")
    add("--config-name", "-cn", default="config", metavar="NAME", help="another primary config file")
    add("--cfg", "-c", choices=("job", "hydra", "all"), help="print the config")
    add("--package", "-p", metavar="KEY", help="with --cfg: print this part only")
    add("--info", "-i", nargs="?", const="all", choices=_TOPICS, metavar="TOPIC", help=", ".join(_TOPICS))
    add("--version", action="version", version=f"cwcc {__version__}")
    return parser


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """Return the flags and overrides in `argv`, with `shows` true if a flag only asks to print."""
    given = make_parser().parse_intermixed_args(argv)
    if (given.resolve or given.package) and not (given.cfg or given.help):
        raise InputError("--resolve and --package go with --cfg")
    given.shows = any([given.help, given.cfg, given.info, given.shell_completion])
    return given


def command_line(program: str, argv: Sequence[str]) -> str:
    """Return the command, quoted for a shell, with which `program` trains what `argv` describes."""
    return f"{program} {shlex.join(word for word in argv if word != '--dry-run')}".strip()
