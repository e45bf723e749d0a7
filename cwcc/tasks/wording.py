"""Quote a user's text and file names in one-line messages."""

from collections.abc import Sequence

from cwcc.errors import InputError


class LineError(InputError):
    """A fault on one line of a file. Whoever opened the file adds its name."""

    def __init__(self, line: int, cause: object) -> None:
        super().__init__(f"line {line}: {cause}")


def excerpt(text: str) -> str:
    """Return `text` shortened and quoted."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def excerpts(texts: Sequence[str]) -> str:
    """Return the first few of `texts`, each shortened and quoted."""
    return ", ".join(map(excerpt, texts[:6])) + (", ..." if len(texts) > 6 else "")


def printable(path: object) -> str:
    """Return `path` as one line of valid text, with escapes for anything that cannot be printed or saved."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(path))


def count(amount: int, noun: str) -> str:
    """Return a phrase such as "1 example" or "2,000 examples"."""
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"
