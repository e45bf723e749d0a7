"""A checkpoint: the weights, the optimizer's state and the metrics so far, in one safetensors file.

One file is all that a run needs to continue or to fork, so no crash can leave half of it.
"""

import io
import json
import math
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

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
    "sparse": {str: [int]},
    "builds": [str],
    "crc32": int,
}


@dataclass(frozen=True)
class Header:
    """What a checkpoint says of itself, which can be read without its tensors."""

    trunk: str
    step: int
    finite_rows: set[int]  # the steps that have a row whose train_loss is finite
    measured: dict[str, set[int]]  # the steps that have each extra metric, by its key

    def serves(self, eval_every: int, extra_metrics: Mapping[str, int]) -> bool:
        """Return whether a run with these settings finds all its earlier rows here, and had not diverged."""
        return self.finite_rows.issuperset(range(0, self.step, eval_every)) and all(
            self.measured.get(key, set()).issuperset(range(0, self.step, every))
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
        }
        if sparse:
            header["sparse"] = sparse
        # One key, because safetensors writes several in no fixed order.
        return safetensors.numpy.save(tensors, {"cwcc": json.dumps(header, separators=(",", ":"))})


def checkpoint_name(step: int) -> str:
    """Return the name of the file that holds a checkpoint at `step`."""
    return f"step-{step:08d}.safetensors"


def read_header(path: Path) -> Header:
    """Return the header of the checkpoint at `path`. Raises `Unreadable` or `FileNotFoundError`."""
    with _reading(path), retry_stale(path.open)("rb") as file:
        ours = _metadata(path, file)
    measured: dict[str, set[int]] = {}
    for name, steps in ours["sparse"].items():
        measured.setdefault(metric_key(name), set()).update(steps)
    return Header(ours["trunk"], ours["step"], set(ours["finite_rows"]), measured)


def read_checkpoint(path: Path) -> Checkpoint:
    """Return the checkpoint at `path`, checked against its checksum. Raises as `read_header` does."""
    with _reading(path):
        content = retry_stale(path.read_bytes)()
        ours, tensors = _metadata(path, io.BytesIO(content)), safetensors.numpy.load(content)
        if _crc(tensors) != ours["crc32"]:
            raise Unreadable(path, "its contents do not match their checksum")
        table = tensors.pop("metrics").tolist()
        rows = {int(step): dict(zip(ours["columns"], values, strict=True)) for step, *values in table}
        for name, steps in ours["sparse"].items():
            for step in rows.keys() - steps:
                del rows[step][name]
    return Checkpoint(ours["trunk"], ours["step"], tensors, rows, tuple(ours["builds"]))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except OSError as error:
        raise Unreadable(path, str(error.strerror).lower()) from None
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError):
        raise Unreadable(path, "it is not a checkpoint") from None


def _metadata(path: Path, file: IO[Any]) -> dict[str, Any]:
    """Return our part of a safetensors file, which is the length of a JSON index, the index, and tensors."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    index = json.loads(file.read(min(int.from_bytes(file.read(8), "little"), size)))
    ours: dict[str, Any] = {"sparse": {}, "builds": []}
    ours |= check_format(path, json.loads(index.pop("__metadata__")["cwcc"]))
    expected = file.tell() + max(tensor["data_offsets"][1] for tensor in index.values())
    if size != expected:
        raise Unreadable(path, f"it has {size:,} bytes, not {expected:,}")
    if not fits(ours, _SHAPE):
        raise ValueError
    return ours


def _crc(tensors: dict[str, Any]) -> int:
    value = 0
    for name in sorted(tensors):
        value = zlib.crc32(tensors[name], zlib.crc32(name.encode(), value))
    return value
