"""From a path to text whose lines end in a bare newline."""

import codecs
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from cwcc.errors import InputError
from cwcc.tasks.formats.example_file import ExampleFile, excerpt
from cwcc.tasks.limits import MAX_FILE_MB

_BYTE_ORDER_MARKS = {  # UTF-32's begins with UTF-16's, so it comes first
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
}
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
# Western text has few accents in a row. Other scripts' legacy encodings, and damage, have long runs.
_NOT_WESTERN = re.compile(rb"[\x81\x8d\x8f\x90\x9d\xfe\xff]|[\xc0-\xfd]{3}|[\x80-\xff]{4}")


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, counted as an editor counts them."""
    for number, match in enumerate(re.finditer("[^\n]*\n", text), start=1):
        if not match[0].isspace():
            yield number, match[0][:-1]


def read_text(file: ExampleFile) -> str:
    content = file.path.read_bytes()
    for magic, advice in _OTHER_FILES.items():
        if content.startswith(magic):
            raise InputError(f"{file.name} is {advice}")
    text = _unix_lines(_decode(content, file))
    if "\0" in text:
        raise file.error(text.count("\n", 0, text.index("\0")) + 1, "a zero byte, so this is not a text file")
    # Files joined end to end keep their byte-order marks, and DOS tools end a file with Ctrl-Z.
    text = text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a")
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1] + fenced[2]
    return text + "\n"


def _unix_lines(text: str) -> str:
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def require_readable(path: Path, name: str) -> None:
    """The checks that need no reading."""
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


def _encoding(content: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if content.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero byte beside every space, delimiter and line end.
    even, odd = content[0:4096:2].count(0), content[1:4096:2].count(0)
    if max(even, odd) > max(4 * min(even, odd), min(len(content), 4096) // 20, 2):
        return "UTF-16-LE" if odd > even else "UTF-16-BE"
    return "UTF-8"


def _decode(content: bytes, file: ExampleFile) -> str:
    encoding = _encoding(content)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        start = error.start
    line = _unix_lines(content[:start].decode(encoding)).count("\n") + 1
    # A file with any well-formed UTF-8 beyond ASCII is damaged or mixed, not in another encoding.
    if encoding != "UTF-8" or not content.decode(errors="ignore").isascii() or _NOT_WESTERN.search(content):
        raise file.error(line, f"byte 0x{content[start]:02X} is not {encoding} text; save the file as UTF-8")
    text = content.decode("cp1252")
    sample = excerpt(text[max(start - 10, 0) : start + 10])
    file.warn(
        line, f"not UTF-8, so read as Windows-1252 (Latin-1); if {sample} looks wrong, save it as UTF-8"
    )
    return text
