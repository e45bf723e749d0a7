"""A checkpoint: the weights, the optimizer's state and the metrics so far, in one safetensors file.

One file is all that a run needs to continue or to fork, so no crash can leave half of it.
"""

import json
import math
import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from cwcc.spec.weights import Arrays
from cwcc.store.files import FORMAT, Unreadable, check_format

Rows = dict[int, dict[str, float]]  # metrics by step, less `step` and `lambda`


@dataclass(frozen=True)
class Header:
    trunk: str
    step: int
    finite_rows: frozenset[int]  # the steps that have a row whose train_loss is finite

    def serves(self, eval_every: int) -> bool:
        """Whether a run on this grid finds all its earlier rows here, and had not diverged by then."""
        return self.finite_rows.issuperset(range(0, self.step, eval_every))


@dataclass(frozen=True, eq=False)
class Checkpoint:
    trunk: str
    step: int
    state: Arrays  # for `Trainer.restore(state, step)`
    rows: Rows

    def to_bytes(self) -> bytes:
        steps = sorted(self.rows)
        columns = list(self.rows[steps[0]])
        table = np.array([[step, *(self.rows[step][name] for name in columns)] for step in steps], np.float64)
        tensors: dict[str, Any] = {name: np.asarray(array, order="C") for name, array in self.state.items()}
        tensors["metrics"] = table
        header = {
            "format": FORMAT,
            "trunk": self.trunk,
            "step": self.step,
            "columns": columns,
            "finite_rows": [step for step in steps if math.isfinite(self.rows[step]["train_loss"])],
            "crc32": _crc(tensors),
        }
        # One key, because safetensors writes several in no fixed order.
        return safetensors.numpy.save(tensors, {"cwcc": json.dumps(header, separators=(",", ":"))})


def checkpoint_name(step: int) -> str:
    return f"step-{step:08d}.safetensors"


def read_header(path: Path) -> Header:
    """Finds a file that is cut short without reading its tensors. Raises FileNotFoundError too."""
    header = _open(path, whole=False)[0]
    return Header(header["trunk"], header["step"], frozenset(header["finite_rows"]))


def read_checkpoint(path: Path) -> Checkpoint:
    header, content = _open(path, whole=True)
    try:
        tensors = safetensors.numpy.load(content)
    except (SafetensorError, ValueError, KeyError):
        raise Unreadable(path, "it is not a checkpoint") from None
    if _crc(tensors) != header["crc32"]:
        raise Unreadable(path, "its contents do not match their checksum")
    table = tensors.pop("metrics").tolist()
    rows = {int(step): dict(zip(header["columns"], values, strict=True)) for step, *values in table}
    return Checkpoint(header["trunk"], header["step"], tensors, rows)


def _open(path: Path, *, whole: bool) -> tuple[dict[str, Any], bytes]:
    """A safetensors file is the length of a JSON index, the index, then the tensors."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            length = int.from_bytes(file.read(8), "little")
            if 8 + length > size:
                raise Unreadable(path, "it is cut short or is not a checkpoint")
            index = json.loads(file.read(length))
            header = check_format(path, json.loads(index.pop("__metadata__")["cwcc"]))
            expected = 8 + length + max(tensor["data_offsets"][1] for tensor in index.values())
            if size != expected:
                raise Unreadable(path, f"it has {size:,} bytes, not {expected:,}")
            if not {"trunk", "step", "columns", "finite_rows", "crc32"} <= header.keys():
                raise Unreadable(path, "it is not a checkpoint")
            file.seek(0)
            return header, file.read() if whole else b""
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Unreadable(path, "it is not a checkpoint") from None
    except FileNotFoundError:
        raise
    except OSError as error:
        raise Unreadable(path, str(error.strerror).lower()) from None


def _crc(tensors: dict[str, Any]) -> int:
    value = 0
    for name in sorted(tensors):
        value = zlib.crc32(tensors[name], zlib.crc32(name.encode(), value))
    return value
