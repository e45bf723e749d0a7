"""A dataset as the bytes of one safetensors file, so that a run outlives the files it was read from."""

import hashlib
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from cwcc.errors import InputError
from cwcc.tasks.base import Dataset, Examples

_SETS = ("train", "test")
_TYPES = {"tokens": "<i4", "offsets": "<i8", "prompts": "<i4"}


def _arrays(dataset: Dataset) -> dict[str, NDArray[Any]]:
    rest = {name: getattr(dataset, name) for name in ("vocabulary", "sequences", "chance", "groups")}
    return {"json": np.frombuffer(json.dumps(rest).encode(), np.uint8)} | {
        f"{part}.{name}": np.ascontiguousarray(getattr(getattr(dataset, part), name), dtype)
        for part in _SETS
        for name, dtype in _TYPES.items()
    }


def dataset_digest(dataset: Dataset) -> str:
    """Sixteen hex digits that name the examples and their order, whatever file they came from."""
    digest = hashlib.sha256()
    for name, array in _arrays(dataset).items():
        digest.update(f"{name} {len(array)}\n".encode())
        digest.update(array.data)
    return digest.hexdigest()[:16]


def save_dataset(dataset: Dataset) -> bytes:
    return save(_arrays(dataset))


def load_dataset(content: bytes) -> Dataset:
    """The inverse of `save_dataset`. To notice changed bytes, compare the result's `dataset_digest`."""
    try:
        arrays = load(content)
        rest = json.loads(arrays["json"].tobytes())
        train, test = (Examples(*(arrays[f"{part}.{name}"] for name in _TYPES)) for part in _SETS)
        return Dataset(
            tuple(rest["vocabulary"]), train, test, rest["sequences"], rest["chance"], tuple(rest["groups"])
        )
    except (SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"the stored copy of the task's examples is damaged: {error}") from error
