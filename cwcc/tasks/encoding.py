"""Turn the bytes of a user's file into text. Data files and config files both come through here."""

import math
import re
from typing import TYPE_CHECKING

from cwcc.errors import InputError

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

# The library tries UTF-16 and UTF-32 only after their byte-order marks: nearly any bytes fit them.
_ENCODINGS = (
    "utf_8 utf_16 utf_32 cp1250 cp1251 cp1252 cp1253 cp1255 cp1256 koi8_r cp932 euc_jp gb18030 cp949 cp950"
)
# What Western text seldom has, and the library does not hold against it: a word without an ASCII letter, as
# in other scripts, and these characters inside a word, where Polish, Czech and Turkish have common letters.
_NOT_WESTERN = re.compile(r"(?<![A-Za-z\x80-\xff])[\x80-\xff]{2,}+(?![A-Za-z])|\w[³¹¿ºìùþ][a-z]")


def decode(content: bytes, name: str) -> tuple[str, str]:
    """Return the text of a file, with every line ending as a bare newline, and the name of its encoding.

    If `content` is not text, or its encoding is in doubt, an `InputError` calls the file `name`.
    """
    from charset_normalizer import from_bytes  # workers import the tasks, and never read a user's file

    # With no threshold, every encoding that fits is listed. Examples can be too unlike prose to pass one.
    readings = from_bytes(
        content, threshold=math.inf, cp_isolation=_ENCODINGS.split(), preemptive_behaviour=False
    )
    reading = _sure_reading(list(readings), content)
    if reading is None or "\0" in str(reading):
        raise InputError(f"{name}{_first_fault(content)}; save it as UTF-8")
    return re.sub(r"\r\r?\n|\r", "\n", str(reading)), reading.encoding


def _sure_reading(readings: list["CharsetMatch"], content: bytes) -> "CharsetMatch | None":
    """Return the one of `readings`, which come best first, that is beyond doubt.

    The library scores each for `chaos`, how garbled it looks, and `coherence`, how like some language it is.
    """
    named = {encoding: each for each in readings for encoding in each.could_be_from_charset}
    for encoding in ("utf_32", "utf_16", "utf_8"):
        if encoding in named:
            return named[encoding]
    beyond_ascii = len(content) - len(content.decode("ascii", "ignore"))
    invalid = len(content) - len(content.decode("utf-8", "ignore").encode())
    if not readings or 2 * invalid <= beyond_ascii:  # damaged UTF-8
        return None
    best, western = readings[0], named.get("cp1252")
    foreign = sum(map(len, _NOT_WESTERN.findall(content.decode("latin-1"))))
    if western and western.chaos < min(best.chaos + 0.25, 1) and 4 * foreign < beyond_ascii:
        return western if invalid == beyond_ascii else None  # or else a part of it is UTF-8
    rivals = [
        each
        for each in readings[1:]
        if each.chaos < best.chaos + 0.1 and each.coherence > best.coherence - 0.1
    ]
    varied = len(set(content).difference(range(128))) >= 8
    return best if best.chaos < 0.1 and varied and not rivals else None


def _first_fault(content: bytes) -> str:
    try:
        content.decode()
    except UnicodeDecodeError as error:
        if b"\0" not in content:
            line = len(content[: error.start + 1].splitlines())
            return (
                f", line {line}: byte 0x{content[error.start]:02X} is not UTF-8, and the encoding is unclear"
            )
    return " is not text, or is UTF-16 without a byte-order mark"
