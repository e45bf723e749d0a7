"""The Python side of the native engine: it lays out arrays and coefficients, and C++ does each whole step."""

import ctypes
import math
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cwcc.engines.interface import Levels, Scores
from cwcc.engines.native import binding
from cwcc.engines.native.build import prepare
from cwcc.spec import SGD, AdamW, RunSpec
from cwcc.spec.decay import dose
from cwcc.spec.interventions import Batches, WeightNoise
from cwcc.spec.targets import reaches
from cwcc.spec.weights import Arrays, initial_weights, parameter_shapes
from cwcc.streams import name_key, noise_keys
from cwcc.tasks import Dataset, Examples


class _Viewed:
    """Examples as C++ reads them. If `sort`, their `order` makes neighbours of those that share a prefix."""

    def __init__(self, examples: Examples, sort: bool) -> None:
        self._arrays = (
            np.ascontiguousarray(examples.tokens, np.int32),
            np.ascontiguousarray(examples.offsets, np.int64),
            np.ascontiguousarray(examples.prompts, np.int32),
        )
        self.view = binding.ExamplesView(*(array.ctypes.data for array in self._arrays))
        self.order = np.arange(len(examples), dtype=np.int32)
        if sort:
            text, ends = self._arrays[0].tobytes(), (4 * examples.offsets).tolist()
            self.order[:] = sorted(range(len(examples)), key=lambda i: text[ends[i] : ends[i + 1]])


class NativeEngine:
    """The built-in Transformer of `spec`. See `Engine` for its methods."""

    def __init__(self, spec: RunSpec, dataset: Dataset) -> None:
        model = spec.transformer
        self._spec, self._vocabulary, self._positions = spec, len(dataset.vocabulary), dataset.positions
        self._library = binding.load(prepare(model))
        sizes = model.depth, self._vocabulary, self._positions
        choices = model.causal, model.attention_bias, model.tied_head, isinstance(spec.optimizer, AdamW)
        self._network = self._library.cwcc_create(np.array([*sizes, *choices], np.int32))
        if not self._network:
            raise MemoryError(f"no room for a model of depth {model.depth} and width {model.dim}")
        weakref.finalize(self, self._library.cwcc_destroy, self._network)

        self._shapes = parameter_shapes(model, self._vocabulary, self._positions)
        self._entries: dict[str, NDArray[np.uint32]] = {}  # C++ reads them for as long as the engine lives
        self.views = {name: self._bind(index, name) for index, name in enumerate(self._shapes)}
        self._known: weakref.WeakKeyDictionary[Examples, _Viewed] = weakref.WeakKeyDictionary()
        self._sort = not dataset.text  # windows of text share few prefixes, and there can be millions
        self._train = self._sorted(dataset.train)
        self._rank = np.argsort(self._train.order).astype(np.int32)
        self._write("value", initial_weights(model, dataset, spec.seed_of("init_seed")))

    def refresh(self) -> None:
        """Take note that the values in `views` have been written to."""
        self._library.cwcc_refresh(self._network)

    def _bind(self, index: int, name: str) -> dict[str, NDArray[np.float32]]:
        """NumPy views of a parameter's arrays that leave out their padding."""
        view = binding.ParameterView()
        self._library.cwcc_bind(self._network, index, self._spec.decay.reaches(name), view)
        heads, lanes = self._spec.transformer.heads, self._library.cwcc_lanes()
        head_dim = self._spec.transformer.dim // heads
        head_width = math.ceil(head_dim / lanes) * lanes
        rows, columns = (1, *self._shapes[name])[-2:]

        def unpadded(array: NDArray[Any]) -> NDArray[Any]:
            if head_width > head_dim and name.endswith((".q.weight", ".k.weight", ".v.weight")):
                return array.reshape(heads, head_width, -1)[:, :head_dim, :columns]
            if head_width > head_dim and name.endswith((".o.weight", ".q.bias", ".k.bias", ".v.bias")):
                return array[:rows, : heads * head_width].reshape(rows, heads, head_width)[..., :head_dim]
            return array[:rows, :columns] if len(self._shapes[name]) == 2 else array[0, :columns]

        memory = ctypes.c_float * (view.rows * view.stride)
        shape = view.rows, view.stride
        if isinstance(self._spec.intervention, WeightNoise):  # its noise is a hash of each entry's number
            numbered = unpadded(self._entries.setdefault(name, np.zeros(shape, np.uint32)))
            numbered[...] = np.arange(1, numbered.size + 1).reshape(numbered.shape)
        arrays = (np.ndarray(shape, np.float32, memory.from_address(address)) for address in view.arrays)
        return dict(zip(binding.ARRAYS, map(unpadded, arrays), strict=True))

    def _read(self, array: str, prefix: str = "") -> Arrays:
        views = self.views.items()
        return {prefix + name: view[array].copy().reshape(self._shapes[name]) for name, view in views}

    def _write(self, array: str, values: Arrays, prefix: str = "") -> None:
        for name, view in self.views.items():
            view[array][...] = values[prefix + name].reshape(view[array].shape)
        self.refresh()

    def _sorted(self, examples: Examples) -> _Viewed:
        if examples not in self._known:
            tokens, longest = examples.tokens, examples.lengths.max()
            if tokens.min() < 0 or tokens.max() >= self._vocabulary or longest > self._positions + 1:
                raise ValueError("the examples have tokens or positions that the model lacks")
            if examples.prompts.min() < 1 or examples.answer_lengths.min() < 1:
                raise ValueError("every example needs a prompt and an answer")
            self._known[examples] = _Viewed(examples, self._sort)
        return self._known[examples]

    def _updates(self, step: int, rates: list[float], strengths: list[float]) -> NDArray[np.void]:
        """In Python floats, since a vectorised power may round by where in the array its operand lies."""
        rows, keys = [], noise_keys(self._spec.seed, step, step + len(rates)).tolist()
        clip = self._spec.optimizer.clip or 0
        for index, (rate, strength) in enumerate(zip(rates, strengths, strict=True)):
            count = step + index + 1
            penalty, shrinkage, cautious = dose(self._spec, strength, rate)
            match self._spec.optimizer:
                case AdamW(betas=(beta1, beta2), eps=eps):
                    size, correction = rate / (1 - beta1**count), (1 - beta2**count) ** -0.5
                    optimizer = (size, beta1, beta2, 1 - beta1, 1 - beta2, correction, eps)
                case SGD(momentum=momentum):
                    optimizer = (rate, momentum, 0, 0, 0, 0, 0)
            rows.append((penalty, 1 - shrinkage, *optimizer, cautious, clip, keys[index]))
        with np.errstate(over="ignore"):  # a coefficient past float32 makes the run diverge, as it should
            return np.array(rows, binding.UPDATE)

    def run(self, batches: Batches, updates: NDArray[np.void] | None = None) -> None:
        """Make the `updates`, one for each batch. Without them, add the gradients to those in `views`."""
        ranks, (steps, size) = self._rank[batches.indices], batches.indices.shape
        if batches.stand_ins:
            places = np.argsort(ranks, kind="stable") + size * np.arange(steps)[:, None]
            examples, arranged = _Viewed(batches.stand_ins, sort=False), places.astype(np.int32)
        else:
            examples, arranged = self._train, self._train.order[np.sort(ranks)]
        address = None if updates is None else updates.ctypes.data
        self._library.cwcc_train(
            self._network, examples.view, arranged, steps, size, address, np.empty(steps)
        )

    def train(
        self, step: int, batches: Batches, rates: list[float], strengths: list[float], levels: Levels
    ) -> None:
        kernel = binding.KERNELS.get(self._spec.intervention.kind)
        for index, name in enumerate(self._shapes if kernel else ()):
            action = binding.Action()
            if levels and name in levels:
                entries = self._entries[name].ctypes.data if self._entries else None
                action = binding.Action(kernel, levels[name], name_key(name), entries)
            self._library.cwcc_intervene(self._network, index, action)
        self.run(batches, self._updates(step, rates, strengths))

    def select(self, targets: str) -> list[str]:
        return [name for name in self._shapes if reaches(targets, name)]

    def gradients(self, step: int, batch: Batches) -> Arrays:
        self.run(batch)
        gradients = self._read("gradient")
        for view in self.views.values():
            view["gradient"].fill(0)
        return gradients

    def score(self, examples: Examples) -> Scores:
        scores = Scores(np.zeros(len(examples)), np.zeros(len(examples), np.int32))
        known = self._sorted(examples)
        self._library.cwcc_score(self._network, known.view, known.order, len(examples), *scores)
        return scores

    def altered_model(self) -> None:
        return None

    def weights(self) -> Arrays:
        return self._read("value")

    def state(self) -> Arrays:
        state = self.weights()
        for moment in self._spec.optimizer.moments:
            state |= self._read(moment, f"{moment}.")
        return state

    def restore(self, state: Arrays, step: int) -> None:
        self._write("value", state)
        for moment in self._spec.optimizer.moments:
            self._write(moment, state, f"{moment}.")
