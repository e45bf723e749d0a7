"""Turn the bytes of a user's file into text. Data files and config files both come through here."""

import re

from cwcc.errors import InputError

# The library tries UTF-16 and UTF-32 only after their byte-order marks, and UTF-8 before Windows-1252.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def decode(content: bytes, name: str) -> tuple[str, str]:
    """Return the text of a file, with every line ending as a bare newline, and which of `ENCODINGS` it is in.

    `content` is the file's bytes. If they are not text, an `InputError` calls the file `name`.
    """
    from charset_normalizer import from_bytes  # workers import the tasks, and never read a user's file

    # An empty sample turns off the library's scoring of how much a text looks like prose, so the first
    # encoding that fits wins. Examples are not prose: with scoring, valid UTF-8 that is short or full of
    # symbols can lose to another encoding. This is also why UTF-16 needs its mark: nearly any bytes fit it.
    match = from_bytes(
        content, steps=1, chunk_size=0, cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(
            f"{name} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark; save it as UTF-8"
        )
    return re.sub(r"\r\r?\n|\r", "\n", str(match)), match.encoding
