"""Get the text of a user's file. Data files and config files both come through here."""

import re
import sys
from pathlib import Path

from cwcc.errors import InputError
from cwcc.tasks.limits import MAX_FILE_MB
from cwcc.tasks.wording import printable

# With its rarer encodings too, the library takes short Western files for those.
_ENCODINGS = (
    "utf-16 utf-32 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp850 cp866 cp874 iso8859-2 "
    "iso8859-5 iso8859-7 koi8-r koi8-u mac-roman mac-cyrillic cp932 euc-jp gb18030 cp949 big5"
)
_SURE = 0.12  # the library's confidence, below which it is often wrong
# What other scripts look like in Windows-1252: a word without an ASCII letter, or one of these inside a word.
_NOT_WESTERN = re.compile(r"(?<![^\0-@])(?=\S?\w)[^\0-\x7f\xa0]{2,}+(?![A-Za-z])|[a-z][–ðýþ][a-z]")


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
    encoding = _encoding(content)
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        fault = f"{name}, line {line}: byte 0x{content[error.start]:02X} leaves the encoding unclear"
        if b"\0" not in content:
            raise InputError(f"{fault}; save it as UTF-8") from None
        text = "\0"
    if "\0" in text:
        raise InputError(f"{name} is not text, but binary or compressed; unpack it, or save it as UTF-8")
    return re.sub(r"\r\r?\n|\r", "\n", text), encoding


def _encoding(content: bytes) -> str:
    """Return the encoding that the library is sure of, or else UTF-8, which then fails at the first doubt."""
    invalid = len(content) - len(content.decode("utf-8", "ignore").encode())
    beyond_ascii = len(content) - len(content.decode("ascii", "ignore"))
    if 2 * invalid <= beyond_ascii:  # mostly UTF-8, though it may be damaged
        return "utf-8"
    from chardet import detect_all  # workers import the tasks, and never read a user's file

    readings = detect_all(content, True, include_encodings=_ENCODINGS.split(), compat_names=False)
    scores = {each["encoding"]: each["confidence"] for each in readings}
    scores["cp1252"] = 1.05 * scores.get("cp1252", 0)  # the commonest wins a near tie
    best = max(scores, key=scores.__getitem__)
    if best == "cp1252" and invalid < beyond_ascii:  # a part of it is UTF-8
        return "utf-8"
    if best and scores[best] >= _SURE:
        return best
    # A few accents or symbols are too little for it to go by, and most files with so few are Western.
    western = content.decode("cp1252", "replace")
    likely = scores["cp1252"] >= 0.8 * scores[best] or western == content.decode("cp1250", "replace")
    return "cp1252" if likely and not _NOT_WESTERN.search(western) else "utf-8"
