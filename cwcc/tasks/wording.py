"""Quote a user's text and file names in one-line messages."""

from cwcc.errors import InputError


class LineError(InputError):
    """A fault on one line of a file. Whoever opened the file adds its name."""

    def __init__(self, line: int, cause: object) -> None:
        super().__init__(f"line {line}: {cause}")


def excerpts(texts: list[str]) -> str:
    """Return the first few of `texts`, each shortened and quoted."""
    return ", ".join(repr(text[:40]) for text in texts[:8])


def printable(path: object) -> str:
    """Return `path` as one line of valid text, with escapes for anything that cannot be printed or saved."""
    return repr(str(path))[1:-1]
