"""Get the text of a user's file. Data files and config files both come through here."""

import math
import re
import sys
from pathlib import Path
from typing import Any

from cwcc.errors import InputError
from cwcc.tasks.limits import MAX_FILE_MB
from cwcc.tasks.wording import printable

# The library tries UTF-16 and UTF-32 only after their byte-order marks: nearly any bytes fit them.
_ENCODINGS = (
    "utf_8 utf_16 utf_32 cp1250 cp1251 cp1252 cp1253 cp1255 cp1256 koi8_r cp932 euc_jp gb18030 cp949 cp950"
)
# What Western text seldom has, and the library does not hold against it: a word without an ASCII letter, as
# in other scripts, and these characters inside a word, where Polish, Czech and Turkish have common letters.
_NOT_WESTERN = re.compile(r"(?<![A-Za-z\x80-\xff])[\x80-\xff]{2,}+(?![A-Za-z])|\w[³¹¿ºìùþ][a-z]")


def read_text(path: Path) -> str:
    """Return the text of a data file. Raises `InputError` unless it is text within the limit of size."""
    try:
        if path.stat().st_size > MAX_FILE_MB * 10**6 or not path.is_file():
            raise InputError(f"{printable(path)} must be an ordinary file of at most {MAX_FILE_MB} MB")
        text, encoding = decode(path.read_bytes(), printable(path))
    except OSError as error:
        raise InputError(f"cannot read {printable(path)}: {error.strerror}") from error
    if "utf" not in encoding:
        print(f"Read {printable(path)} in the encoding {encoding}", file=sys.stderr)
    # Files joined end to end keep their byte-order marks, and DOS tools end a file with Ctrl-Z.
    return text.replace("\ufeff", "").removesuffix("\x1a")


def decode(content: bytes, name: str) -> tuple[str, str]:
    """Return the text of a file, with every line ending as a bare newline, and the name of its encoding.

    If `content` is not text, or its encoding is in doubt, an `InputError` calls the file `name`.
    """
    from charset_normalizer import from_bytes  # workers import the tasks, and never read a user's file

    # With no threshold, every encoding that fits is listed. Examples can be too unlike prose to pass one.
    readings = from_bytes(
        content, threshold=math.inf, cp_isolation=_ENCODINGS.split(), preemptive_behaviour=False
    )
    named = {encoding: each for each in readings for encoding in each.could_be_from_charset}
    encoding = _sure_encoding(named, content)
    if encoding and "\0" not in str(named[encoding]):
        return re.sub(r"\r\r?\n|\r", "\n", str(named[encoding])), encoding
    if b"\0" in content:
        raise InputError(f"{name} is not text, but binary or compressed; unpack it, or save it as UTF-8")
    valid = content.decode(errors="replace").partition("\ufffd")[0].encode()
    line = valid.count(b"\n") + 1
    raise InputError(
        f"{name}, line {line}: byte 0x{content[len(valid)]:02X} leaves the encoding unclear; save it as UTF-8"
    )


def _sure_encoding(readings: dict[str, Any], content: bytes) -> str | None:
    """Return the encoding that is beyond doubt among the library's `readings`, which come best first.

    It scores each for `chaos`, how garbled it looks, and for `coherence`, how like some language it is.
    """
    for encoding in ("utf_32", "utf_16", "utf_8"):
        if encoding in readings:
            return encoding
    beyond_ascii = len(content) - len(content.decode("ascii", "ignore"))
    invalid = len(content) - len(content.decode("utf-8", "ignore").encode())
    if not readings or 2 * invalid <= beyond_ascii:  # damaged UTF-8
        return None
    best, western = next(iter(readings.values())), readings.get("cp1252")
    foreign = sum(map(len, _NOT_WESTERN.findall(content.decode("latin-1"))))
    if western and western.chaos < min(best.chaos + 0.25, 1) and 4 * foreign < beyond_ascii:
        return "cp1252" if invalid == beyond_ascii else None  # or else a part of it is UTF-8
    close = [
        each
        for each in readings.values()
        if each.chaos < best.chaos + 0.1 and each.coherence > best.coherence - 0.1
    ]
    varied = len(set(content).difference(range(128))) >= 8
    return best.encoding if best.chaos < 0.1 and varied and all(each is best for each in close) else None
