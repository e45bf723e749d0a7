"""Open a user's data file and get its text."""

from pathlib import Path

from cwcc.errors import InputError
from cwcc.tasks.encoding import decode
from cwcc.tasks.limits import MAX_FILE_MB
from cwcc.tasks.wording import printable

_OTHER_FILES = {
    (b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "compressed with gzip, xz or zstd; unpack it",
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15"): "a workbook, zip or Parquet file; save it as CSV",
    (b"version https://git-lfs",): "a Git LFS pointer; fetch the data with `git lfs pull`",
}


def read_text(path: Path) -> tuple[str, str]:
    """Return the text at `path` and its encoding. Raises `InputError` unless it is text within the limit."""
    name = printable(path)
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError(f"{name} is a directory or a pipe, not an ordinary file")
        if size > MAX_FILE_MB * 10**6:
            raise InputError(f"{name} has {size:,} bytes, past the limit of {MAX_FILE_MB} MB a file")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from error
    for beginnings, advice in _OTHER_FILES.items():
        if content.startswith(beginnings):
            raise InputError(f"{name} is {advice}")
    text, encoding = decode(content, name)
    # Files joined end to end keep their byte-order marks, and DOS tools end a file with Ctrl-Z.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a"), encoding
