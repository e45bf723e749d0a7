"""The CPU's multiply-add peak, and the arithmetic that is left once rows are shared and folded."""

import ctypes
import time
from pathlib import Path

import numpy as np

from cwcc.engines.metrics import evaluation_sample
from cwcc.engines.native.build import shared_library
from cwcc.engines.trainer import Trainer
from cwcc.streams import batches
from cwcc.tasks import Examples

_MOST_CELLS, _EDGE_COST = 96, 4  # as in the native engine's source


def peak_flops() -> float:
    """Return the most float32 operations in a CPU second, on one core."""
    multiply_add = ctypes.CDLL(str(shared_library(Path(__file__).with_name("peak.cpp")))).multiply_add
    multiply_add.restype = ctypes.c_double
    began = time.process_time()
    operations = multiply_add(ctypes.c_int64(50_000_000), ctypes.byref(ctypes.c_float()))
    return operations / (time.process_time() - began)


def _forward_flops(trainer: Trainer, examples: Examples) -> int:
    """Count matrix products and attention, with no padding, each shared row once, and the folds that pay."""
    model = trainer.spec.transformer
    # A row is named by the tokens that it attends to, and its own position among them.
    rows: set[tuple[tuple[int, ...], int]] = set()
    scored: set[tuple[tuple[int, ...], int]] = set()
    for prompt, answer in map(examples.pair, range(len(examples))):
        tokens, least = tuple(prompt + answer), 0 if model.causal else len(prompt)
        own = [(tokens[: max(position + 1, least)], position) for position in range(len(tokens) - 1)]
        rows.update(own)
        scored.update(own[len(prompt) - 1 :])
    cells = len({(position, seen[position]) for seen, position in rows})

    d, heads, products = model.dim, model.heads, len(scored) * model.dim * len(trainer.dataset.vocabulary)
    for layer in range(model.depth):
        outputs = scored if layer == model.depth - 1 else rows
        edges = sum(len(seen) for seen, _ in outputs)
        projections = 3 * cells if layer == 0 else 2 * len(rows) + len(outputs)
        products += d * d * (projections + 9 * len(outputs)) + 2 * d * edges
        if layer == 0:  # table_fold.hpp
            saved = d * d * (5 * len(outputs) - cells - 4 * (heads + 1) * cells) * (cells <= _MOST_CELLS)
            added = 5 * d * (heads * edges + len(outputs))
        else:  # query_fold.hpp
            saved, added = 2 * d * d * (len(rows) - len(outputs)), 2 * d * (heads - 1) * edges
        products -= saved - added if saved > _EDGE_COST * added else 0
    return 2 * products


def flops_per_step(trainer: Trainer) -> float:
    """Return a mean over 20 batches, with backward as twice forward, plus a step's share of evaluation."""
    spec, data = trainer.spec, trainer.dataset
    sample = batches(spec.seed, 0, 20, spec.batch_size, len(data.train))
    training = 3 * np.mean([_forward_flops(trainer, data.train.take(batch)) for batch in sample])
    evaluation = sum(_forward_flops(trainer, evaluation_sample(part)) for part in (data.train, data.test))
    return float(training + evaluation / spec.eval_every)
