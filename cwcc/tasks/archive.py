"""Save, load and hash a dataset. A run keeps a copy of its examples, and so outlives their files."""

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
_FIELDS = {"vocabulary": "vocabulary", "sequences": "sequences", "chance": "uniform", "groups": "groups"}
_TYPES = {"tokens": "<i4", "offsets": "<i8", "prompts": "<i4"}


def _arrays(dataset: Dataset) -> dict[str, NDArray[Any]]:
    rest = {key: getattr(dataset, field) for key, field in _FIELDS.items()}
    return {"json": np.frombuffer(json.dumps(rest).encode(), np.uint8)} | {
        f"{part}.{name}": np.ascontiguousarray(getattr(getattr(dataset, part), name), dtype)
        for part in _SETS
        for name, dtype in _TYPES.items()
    }


def dataset_digest(dataset: Dataset) -> str:
    """Return a hash, as sixteen hex digits, of the examples in `dataset` and of their order."""
    digest = hashlib.sha256()
    for name, array in _arrays(dataset).items():
        digest.update(f"{name} {len(array)}\n".encode())
        digest.update(array.data)
    return digest.hexdigest()[:16]


def save_dataset(dataset: Dataset) -> bytes:
    """Return `dataset` as the bytes of a safetensors file."""
    return save(_arrays(dataset))


def load_dataset(content: bytes) -> Dataset:
    """Return the dataset that `save_dataset` gave as `content`. Check its `dataset_digest` for damage."""
    try:
        arrays = load(content)
        rest = json.loads(arrays["json"].tobytes())
        train, test = (Examples(*(arrays[f"{part}.{name}"] for name in _TYPES)) for part in _SETS)
        return Dataset(
            tuple(rest["vocabulary"]), train, test, rest["sequences"], tuple(rest["groups"]), rest["chance"]
        )
    except (SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"the stored copy of the task's examples is damaged: {error}") from error
