"""Open a data file and get its text."""

import re
import stat
from collections.abc import Iterator
from pathlib import Path

from cwcc.errors import InputError
from cwcc.tasks.encoding import decode
from cwcc.tasks.formats.example_file import ExampleFile, excerpt, printable
from cwcc.tasks.limits import MAX_FILE_MB

_OTHER_FILES = {
    b"\x1f\x8b": "compressed with gzip; unpack it",
    b"\xfd7zXZ": "compressed with xz; unpack it",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it",
    b"PK\x03\x04": "a workbook or a zip archive; save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b"PAR1\x15": "a Parquet file; save it as CSV or JSON Lines",
    b"version https://git-lfs": "a Git LFS pointer; fetch the data with `git lfs pull`",
}
_FENCED = re.compile(r"(\s*+)```\w*(\n.*\n)```\s*", re.DOTALL)  # pasted from Markdown


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line of `text` that is not blank, with the number that an editor would show for it."""
    for number, match in enumerate(re.finditer("[^\n]*\n", text), start=1):
        if not match[0].isspace():
            yield number, match[0][:-1]


def require_readable(path: Path) -> None:
    """Raise an `InputError` unless `path` is a readable file within the size limit."""
    name = printable(path)
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{name} is {'a directory, ' if path.is_dir() else ''}not an ordinary file")
        if status.st_size > MAX_FILE_MB * 10**6:
            raise InputError(
                f"{name} has {status.st_size:,} bytes, past the limit of {MAX_FILE_MB} MB a file"
            )
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from error


def read_text(path: Path, file: ExampleFile) -> str:
    """Return the text at `path`, in which every line ends with a newline. Warnings go to `file`."""
    content = path.read_bytes()
    for magic, advice in _OTHER_FILES.items():
        if content.startswith(magic):
            raise InputError(f"{printable(path)} is {advice}")
    text, encoding = decode(content, printable(path))
    if encoding == "cp1252" and (found := re.search(r".{0,10}[^\x00-\x7f].{0,10}", text)):
        file.warn(
            text.count("\n", 0, found.start()) + 1,
            f"not UTF-8, so read as Windows-1252; if {excerpt(found[0])} looks wrong, save it as UTF-8",
        )
    # Files joined end to end keep their byte-order marks, and DOS tools end a file with Ctrl-Z.
    text = text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a")
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1] + fenced[2]
    return text + "\n"
