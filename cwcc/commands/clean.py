"""`cwcc clean`: drop the checkpoints that nothing needs. Results and last checkpoints always stay."""

import argparse
from pathlib import Path

from rich.filesize import decimal

from cwcc.errors import InputError
from cwcc.store import Store
from cwcc.store.cleaning import disk_use, tidy, unneeded
from cwcc.sweep.text import count, printable


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("directory", nargs="?", default="outputs", type=Path, metavar="DIR")
    parser.add_argument("--dry-run", action="store_true", help="list the files, and remove nothing")


def run(arguments: argparse.Namespace) -> int:
    """Remove or list the unneeded files of `arguments.directory`, and return the exit status."""
    store = Store.open(arguments.directory)
    paths = unneeded(store)
    amount = f"{count(len(paths), 'file')} ({decimal(disk_use(paths))})"
    if arguments.dry_run:
        print(*(printable(str(path)) for path in paths), f"Would remove {amount}", sep="\n")
        return 0
    try:
        for path in paths:
            path.unlink(missing_ok=True)
        tidy(store.root)
    except OSError as error:
        raise InputError(f"{error.filename} cannot be removed: {str(error.strerror).lower()}") from None
    print(f"Removed {amount}")
    return 0
