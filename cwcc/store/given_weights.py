"""The copies of the weights that runs with `model.init` start from, as `data/<hash>.safetensors`."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import safetensors.numpy
from safetensors import SafetensorError

from cwcc.errors import InputError
from cwcc.spec import ModelSpec, RunSpec
from cwcc.store.files import write_atomically


def _path(root: Path, model: ModelSpec) -> Path:
    return root / "data" / f"{model.init}.safetensors"


def with_weights(root: Path, spec: RunSpec) -> RunSpec:
    """Return `spec` with the copy of its given weights, if it has any, in the outputs directory `root`."""
    if not isinstance(spec.model, ModelSpec) or not spec.model.init:
        return spec
    path = _path(root, spec.model)
    with suppress(OSError, SafetensorError):
        model = spec.model.starting_from(safetensors.numpy.load_file(path))
        if model == spec.model:
            return replace(spec, model=model)
    raise InputError(f"{path} is missing or damaged; train with the same model.init again to restore it")


def keep_weights(root: Path, specs: Iterable[RunSpec]) -> None:
    """Copy the given weights of `specs` into the outputs directory `root`, unless it has them."""
    for spec in {spec.model: spec for spec in specs}.values():
        try:
            with_weights(root, spec)
        except InputError:
            model = spec.transformer
            if model.given is None:
                raise
            _path(root, model).parent.mkdir(exist_ok=True)
            write_atomically(_path(root, model), safetensors.numpy.save(model.given))
