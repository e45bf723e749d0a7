"""`cwcc …`: every command that is not training.

A command is a module with `configure(parser)` and `run(arguments) -> exit status`, imported on use.
"""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from cwcc import __version__
from cwcc.errors import InputError

COMMANDS = {
    "status": ("cwcc.commands.status", "show what is done, running and failed"),
    "clean": ("cwcc.commands.clean", "drop the checkpoints that nothing needs"),
    "report": ("cwcc.commands.report", "write one HTML page about an outputs directory"),
    "data": ("cwcc.commands.data", "write a task's examples as text"),
    "reproduce": ("cwcc.commands.reproduce", "run the paper and judge its claims"),
    "find-window": ("cwcc.commands.find_window", "search for the onsets at which decay brings reasoning"),
    "theory": ("cwcc.commands.theory", "simulate and check the paper's stylized model"),
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="cwcc", epilog="To train, run: python -m cwcc.train --help")
    parser.add_argument("--version", action="version", version=f"cwcc {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            import_module(module).configure(command)
    arguments = parser.parse_args(words)
    try:
        return import_module(COMMANDS[arguments.command][0]).run(arguments)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
