"""A checkpoint: the weights, the optimizer's state and the metrics so far, in one safetensors file.

One file is all that a run needs to continue or to fork, so no crash can leave half of it.
"""

import json
import math
import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from cwcc.spec.rows import Rows, column_names, metric_key
from cwcc.spec.weights import Arrays
from cwcc.store.files import FORMAT, Unreadable, check_format, fits, retry_stale

_SHAPE = {
    "trunk": str,
    "step": int,
    "columns": [str],
    "finite_rows": [int],
    "sparse": ({str: [int]}, None),
    "builds": ([str], None),
    "crc32": int,
}


@dataclass(frozen=True)
class Header:
    """What a checkpoint says of itself, which can be read without its tensors."""

    trunk: str
    step: int
    finite_rows: frozenset[int]  # the steps that have a row whose train_loss is finite
    measured: dict[str, frozenset[int]]  # the steps that have each extra metric, by its key

    def serves(self, eval_every: int, extra_metrics: Mapping[str, int]) -> bool:
        """Return whether a run with these settings finds all its earlier rows here, and had not diverged."""
        return self.finite_rows.issuperset(range(0, self.step, eval_every)) and all(
            self.measured.get(key, frozenset()).issuperset(range(0, self.step, every))
            for key, every in extra_metrics.items()
        )


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """The state of `trunk` after `step` updates, and the metrics up to there."""

    trunk: str
    step: int
    state: Arrays  # for `Trainer.restore(state, step)`
    rows: Rows
    builds: tuple[str, ...] = ()  # each build of an engine that trained some of these steps

    def to_bytes(self) -> bytes:
        """Return the checkpoint as the content of a safetensors file."""
        steps, columns = sorted(self.rows), column_names(self.rows)
        values = [[step, *(self.rows[step].get(name, math.nan) for name in columns)] for step in steps]
        # NaN is also a value that a metric can have, so the header lists the steps of columns that have gaps.
        having = {name: [step for step in steps if name in self.rows[step]] for name in columns}
        sparse = {name: found for name, found in having.items() if found != steps or metric_key(name)}
        tensors: dict[str, Any] = {name: np.asarray(array, order="C") for name, array in self.state.items()}
        tensors["metrics"] = np.array(values, np.float64)
        header = {
            "format": FORMAT,
            "trunk": self.trunk,
            "step": self.step,
            "columns": columns,
            "finite_rows": [step for step in steps if math.isfinite(self.rows[step]["train_loss"])],
            "builds": self.builds,
            "crc32": _crc(tensors),
            **({"sparse": sparse} if sparse else {}),
        }
        # One key, because safetensors writes several in no fixed order.
        return safetensors.numpy.save(tensors, {"cwcc": json.dumps(header, separators=(",", ":"))})


def checkpoint_name(step: int) -> str:
    """Return the name of the file that holds a checkpoint at `step`."""
    return f"step-{step:08d}.safetensors"


def read_header(path: Path) -> Header:
    """Return the header of the checkpoint at `path`. Raises `Unreadable` or `FileNotFoundError`."""
    return _open(path, whole=False)[0]


def read_checkpoint(path: Path) -> Checkpoint:
    """Return the checkpoint at `path`, checked against its checksum. Raises as `read_header` does."""
    header, ours, content = _open(path, whole=True)
    try:
        tensors = safetensors.numpy.load(content)
        if _crc(tensors) != ours["crc32"]:
            raise Unreadable(path, "its contents do not match their checksum")
        table = tensors.pop("metrics").tolist()
        rows = {int(step): dict(zip(ours["columns"], values, strict=True)) for step, *values in table}
        for name, steps in ours.get("sparse", {}).items():
            for step in rows.keys() - steps:
                del rows[step][name]
    except (SafetensorError, ValueError, KeyError, TypeError):
        raise Unreadable(path, "it is not a checkpoint") from None
    return Checkpoint(header.trunk, header.step, tensors, rows, tuple(ours.get("builds") or ()))


def _open(path: Path, *, whole: bool) -> tuple[Header, dict[str, Any], bytes]:
    """A safetensors file is the length of a JSON index, the index, then the tensors."""
    try:
        size, length, content = _read(path, whole=whole)
        index = json.loads(content[8 : 8 + length])
        ours = check_format(path, json.loads(index.pop("__metadata__")["cwcc"]))
        expected = 8 + length + max(tensor["data_offsets"][1] for tensor in index.values())
        if size != expected:
            raise Unreadable(path, f"it has {size:,} bytes, not {expected:,}")
        if not fits(ours, _SHAPE):
            raise ValueError
        measured: dict[str, frozenset[int]] = {}
        for name, steps in ours.get("sparse", {}).items():
            measured[metric_key(name)] = measured.get(metric_key(name), frozenset()).union(steps)
        return Header(ours["trunk"], ours["step"], frozenset(ours["finite_rows"]), measured), ours, content
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Unreadable(path, "it is not a checkpoint") from None
    except FileNotFoundError:
        raise
    except OSError as error:
        raise Unreadable(path, str(error.strerror).lower()) from None


@retry_stale
def _read(path: Path, *, whole: bool) -> tuple[int, int, bytes]:
    """The file's size, the length of its index, and its bytes: all of them, or up to the index's end."""
    with path.open("rb") as file:
        size, length = os.fstat(file.fileno()).st_size, int.from_bytes(file.read(8), "little")
        if 8 + length > size:
            raise Unreadable(path, "it is cut short or is not a checkpoint")
        file.seek(0)
        return size, length, file.read(-1 if whole else 8 + length)


def _crc(tensors: dict[str, Any]) -> int:
    value = 0
    for name in sorted(tensors):
        value = zlib.crc32(tensors[name], zlib.crc32(name.encode(), value))
    return value
