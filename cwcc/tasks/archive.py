"""Save, load and hash a dataset. A run keeps a copy of its examples, and so outlives their files."""

import hashlib
import json
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from cwcc.errors import InputError
from cwcc.tasks.base import Dataset, Examples

_ARRAYS = ("tokens", "offsets", "prompts")


def _as_bytes(content: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(content).encode(), np.uint8)


def _hashed(dataset: Dataset) -> dict[str, np.ndarray]:
    """The arrays that the digest covers. Run ids depend on every name here, and on their order."""
    rest = {
        "vocabulary": dataset.vocabulary,
        "sequences": dataset.sequences,
        "chance": dataset.uniform,
        "groups": dataset.groups if dataset.groups_hashed else (),
    }
    if dataset.tests or dataset.text:
        rest |= {"tests": list(dataset.tests), "text": dataset.text}
    sets = {"train": dataset.train, "test": dataset.test, **dataset.tests}
    arrays = {f"{part}.{name}": getattr(sets[part], name) for part in sets for name in _ARRAYS}
    return {"json": _as_bytes(rest)} | arrays


def dataset_digest(dataset: Dataset) -> str:
    """Return a hash, as sixteen hex digits, of the examples in `dataset` and of their order."""
    digest = hashlib.sha256()
    for name, array in _hashed(dataset).items():
        digest.update(f"{name} {len(array)}\n".encode())
        digest.update(array.data)
    return digest.hexdigest()[:16]


def save_dataset(dataset: Dataset) -> bytes:
    """Return `dataset` as the bytes of a safetensors file."""
    return save(_hashed(dataset) | ({} if dataset.groups_hashed else {"groups": _as_bytes(dataset.groups)}))


def load_dataset(content: bytes) -> Dataset:
    """Return the dataset that `save_dataset` gave as `content`. Check its `dataset_digest` for damage."""
    try:
        arrays = load(content)
        rest = json.loads(arrays["json"].tobytes())
        if "groups" in arrays:
            rest.update(groups=json.loads(arrays["groups"].tobytes()), groups_hashed=False)
        parts = ["train", "test", *rest.pop("tests", ())]
        sets = {part: Examples(*(arrays[f"{part}.{name}"] for name in _ARRAYS)) for part in parts}
        rest.update(
            vocabulary=tuple(rest["vocabulary"]), groups=tuple(rest["groups"]), uniform=rest.pop("chance")
        )
        return Dataset(train=sets.pop("train"), test=sets.pop("test"), tests=sets, **rest)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"the stored examples are damaged: {error}") from error
