"""Files that appear whole or not at all, and carry the version of their format."""

import hashlib
import json
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

FORMAT = 1
TEMPORARY = ".partial"


class Unreadable(Exception):
    """A file of the store that cannot be used, and why."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.path, self.cause = path, cause


class NewerFormat(Unreadable):
    """Not damage: such a file is never replaced or deleted."""


def check_format(path: Path, content: Any) -> dict[str, Any]:
    version = content.get("format") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise Unreadable(path, "it has no format version")
    if version > FORMAT:
        raise NewerFormat(path, f"it has format {version} and this cwcc reads up to {FORMAT}; upgrade cwcc")
    return content


def write_atomically(path: Path, content: bytes) -> None:
    """There is no fsync: a file that a power cut leaves short fails its checksum and is made again."""
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}{TEMPORARY}")
    try:
        temporary.write_bytes(content)
        temporary.replace(path)
    except BaseException as error:
        with suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def write_json(path: Path, content: dict[str, Any]) -> None:
    """One top-level key a line: easy to read, and several times faster to write than full indentation."""
    items = {"format": FORMAT, **content}.items()
    lines = ",\n".join(f' "{key}": {json.dumps(value, allow_nan=False)}' for key, value in items)
    write_atomically(path, f"{{\n{lines}\n}}\n".encode())


def read_bytes(path: Path) -> bytes | None:
    """None if there is no such file."""
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise Unreadable(path, str(error.strerror).lower()) from None


def read_json(path: Path) -> dict[str, Any] | None:
    """None if there is no such file."""
    if (content := read_bytes(path)) is None:
        return None
    try:
        return check_format(path, json.loads(content))
    except ValueError:
        raise Unreadable(path, "it is cut short or is not JSON") from None


def checksum(content: bytes) -> dict[str, Any]:
    return {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}


def names(directory: Path) -> list[str]:
    """What a directory holds, in order, less hidden files. Nothing if it does not exist."""
    try:
        with os.scandir(directory) as entries:
            return sorted(entry.name for entry in entries if not entry.name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []
