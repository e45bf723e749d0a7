"""`cwcc data DIR [overrides]`: write a task's examples as text that `task=files` reads back."""

import argparse
import os
import re
import sys
from pathlib import Path

from cwcc.errors import InputError
from cwcc.tasks.formats.marked_lines import marked_line
from cwcc.tasks.sequences import as_words


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("directory", type=Path, metavar="DIR", help="where train.txt and test.txt go")
    # The remainder, so that Hydra's own flags, such as --config-dir, pass through.
    parser.add_argument(
        "overrides", nargs=argparse.REMAINDER, help="as for training: task=scan task.split=length"
    )
    parser.add_argument("--force", action="store_true", help="replace files that hold something else")
    parser.set_defaults(print_help=parser.print_help)


def run(arguments: argparse.Namespace) -> int:
    """Write `train.txt` and `test.txt` as the parsed `arguments` ask, and return the exit status."""
    if not {"-h", "--help"}.isdisjoint(arguments.overrides):
        arguments.print_help()
        return 0
    directory: Path = arguments.directory.expanduser()
    if re.match(r"\+*[\w.]+=", str(directory)) and not os.path.isdir(directory):  # noqa: PTH112  (never raises)
        raise InputError(f"the directory comes before the overrides: cwcc data DIR {directory}")

    from cwcc.config.request import read_spec  # Hydra is slow to import, and --help does not need it

    task = read_spec([word for word in arguments.overrides if word != "--force"]).task
    for notice in getattr(task, "notices", list)():
        print(notice, file=sys.stderr)
    dataset = task.build()
    if dataset.text:
        raise InputError("task=text has no inputs and outputs to write: its files are its text")
    named = {"train": dataset.train, "test": dataset.test, **dataset.tests}
    sets = {directory / f"{name}.txt": examples for name, examples in named.items()}
    contents = {
        path: "".join(map(marked_line, as_words(dataset, examples))).encode()
        for path, examples in sets.items()
    }
    try:
        written = _write(contents, force=arguments.force or "--force" in arguments.overrides)
    except OSError as error:
        raise InputError(f"cannot write to {directory}: {error.strerror}") from error
    for path, examples in sets.items():
        print(f"{path}: {len(examples):,} examples{'' if path in written else ', unchanged'}")
    return 0


def _write(contents: dict[Path, bytes], force: bool) -> list[Path]:
    """Write the files and return those that changed. Both change or neither, so sets are never mixed."""
    for path in contents:
        if path.parent.exists() and not path.parent.is_dir():
            raise InputError(f"{path.parent} is a file, not a directory")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} exists and is not an ordinary file")
    changed = [path for path in contents if not _holds(path, contents[path])]
    for path in changed:
        if path.exists() and not force:
            raise InputError(f"{path} exists and holds something else; give another directory, or --force")
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}") for path in changed}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(contents[path])
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    return changed


def _holds(path: Path, content: bytes) -> bool:
    return path.exists() and path.stat().st_size == len(content) and path.read_bytes() == content
