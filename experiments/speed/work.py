"""The CPU's multiply-add peak, and the arithmetic that is left once prefixes are shared."""

import ctypes
import time
from pathlib import Path

import numpy as np

from cwcc.engines.native.build import shared_library
from cwcc.engines.trainer import Trainer, evaluation_sample
from cwcc.streams import batches
from cwcc.tasks import Examples


def peak_flops() -> float:
    """Float32 operations a CPU second, on one core."""
    multiply_add = ctypes.CDLL(str(shared_library(Path(__file__).with_name("peak.cpp")))).multiply_add
    multiply_add.restype = ctypes.c_double
    began = time.process_time()
    operations = multiply_add(ctypes.c_int64(50_000_000), ctypes.byref(ctypes.c_float()))
    return operations / (time.process_time() - began)


def _forward_flops(trainer: Trainer, examples: Examples) -> int:
    """Matrix products and attention only, with no padding and with every shared prefix counted once."""
    rows: set[tuple[int, ...]] = set()
    scored: set[tuple[int, ...]] = set()
    for prompt, answer in map(examples.pair, range(len(examples))):
        prefixes = [tuple(prompt + answer)[:length] for length in range(1, len(prompt) + len(answer))]
        rows.update(prefixes)
        scored.update(prefixes[len(prompt) - 1 :])
    cells = {(len(row), row[-1]) for row in rows}

    d, depth = trainer.spec.transformer.dim, trainer.spec.transformer.depth
    products = len(scored) * d * len(trainer.dataset.vocabulary)
    for layer in range(depth):
        outputs = scored if layer == depth - 1 else rows
        projections = 3 * len(cells) if layer == 0 else 2 * len(rows) + len(outputs)
        products += d * d * (projections + 9 * len(outputs)) + 2 * d * sum(map(len, outputs))
    return 2 * products


def flops_per_step(trainer: Trainer) -> float:
    """A mean over 20 batches, backward counted as twice forward, plus a step's share of an evaluation."""
    spec, data = trainer.spec, trainer.dataset
    sample = batches(spec.seed, 0, 20, spec.batch_size, len(data.train))
    training = 3 * np.mean([_forward_flops(trainer, data.train.take(batch)) for batch in sample])
    evaluation = sum(_forward_flops(trainer, evaluation_sample(part)) for part in (data.train, data.test))
    return float(training + evaluation / spec.eval_every)
