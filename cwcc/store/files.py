"""Files that appear whole or not at all, and carry the version of their format."""

import errno
import hashlib
import json
import os
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

FORMAT = 1
TEMPORARY = ".partial"
_STALE_WAITS = (0.01, 0.1, 0.5, 2.0)  # seconds

Check = Callable[[], None]  # raises if a file is no longer this process's to write
_Result = TypeVar("_Result")


class Unreadable(Exception):
    """A file of the store that cannot be used, and why."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.path, self.cause = path, cause


class NewerFormat(Unreadable):
    """A file from a later version of cwcc. It is not damaged, so it is never replaced or deleted."""


def retry_stale(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Return `function`, made to try again on ESTALE. NFS gives that when another host replaces a file."""

    def retrying(*arguments: object, **options: object) -> _Result:
        for seconds in _STALE_WAITS:
            try:
                return function(*arguments, **options)
            except OSError as error:
                if error.errno != errno.ESTALE:
                    raise
            time.sleep(seconds)
        return function(*arguments, **options)

    return retrying


def unless_damaged(read: Callable[..., _Result], *arguments: object) -> _Result | None:
    """Return `read(*arguments)`, or None if its file is damaged and may be replaced. A newer one may not."""
    try:
        return read(*arguments)
    except NewerFormat:
        raise
    except Unreadable:
        return None


def fits(value: Any, shape: Any) -> bool:
    """Return whether JSON data `value` has the given `shape`.

    A shape is a type, None, a tuple of alternatives, `[shape]` for a list, `{str: shape}` for a mapping with
    any keys, or a dict of shapes by key. A missing key counts as None.
    """
    if isinstance(shape, type):
        return type(value) is shape
    if isinstance(shape, tuple):
        return type(value) in shape or any(fits(value, each) for each in shape)
    if isinstance(shape, list):
        return isinstance(value, list) and all(fits(item, shape[0]) for item in value)
    if shape is None or not isinstance(value, dict):
        return value is shape
    if str in shape:
        return all(fits(item, shape[str]) for item in value.values())
    return all(fits(value.get(key), each) for key, each in shape.items())


def check_format(path: Path, content: Any) -> dict[str, Any]:
    """Return `content`, the JSON of the file at `path`. Raises `Unreadable` unless we can read its format."""
    version = content.get("format") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise Unreadable(path, "it has no format version")
    if version > FORMAT:
        raise NewerFormat(path, f"it has format {version} and this cwcc reads up to {FORMAT}; upgrade cwcc")
    return content


def write_atomically(path: Path, content: bytes, check: Check = lambda: None, *, sync: bool = True) -> None:
    """Write `content` so that `path` has all of it or none. `check` can stop that at the last moment.

    The file and its name are on the disk when this returns. Without `sync`, a power cut may leave it short,
    which suits a file that can be made again.
    """
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}{TEMPORARY}")
    try:
        temporary.write_bytes(content)
        if sync:
            _sync(temporary)
        check()
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            temporary.unlink()
    if sync:
        with suppress(OSError):  # some file systems cannot sync a directory
            _sync(path.parent)


@retry_stale
def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_json(
    path: Path, content: dict[str, Any], check: Check = lambda: None, *, sync: bool = True
) -> None:
    """Write `content` atomically with the format version. One key a line reads well and is fast to write."""
    items = {"format": FORMAT, **content}.items()
    lines = ",\n".join(f' "{key}": {json.dumps(value, allow_nan=False)}' for key, value in items)
    write_atomically(path, f"{{\n{lines}\n}}\n".encode(), check, sync=sync)


def read_bytes(path: Path) -> bytes | None:
    """Return the content of `path`, or None if there is no such file. Raises `Unreadable`."""
    try:
        return retry_stale(path.read_bytes)()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise Unreadable(path, str(error.strerror).lower()) from None


def read_json(path: Path) -> dict[str, Any] | None:
    """Return the store's JSON file at `path`, or None if there is no such file. Raises `Unreadable`."""
    content = read_bytes(path)
    try:
        return None if content is None else check_format(path, json.loads(content))
    except (ValueError, RecursionError):
        raise Unreadable(path, "it is cut short or is not JSON") from None


def checksum(content: bytes) -> dict[str, Any]:
    """Return the size and the SHA-256 of `content`, as `result.json` lists them."""
    return {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}


exists = retry_stale(Path.exists)


@retry_stale
def names(directory: Path) -> list[str]:
    """Return the sorted names in `directory`, without hidden ones. A missing directory has none."""
    try:
        return sorted(name for name in os.listdir(directory) if not name.startswith("."))  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return []
