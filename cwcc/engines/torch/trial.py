"""A few updates of a user's own model before any run begins, so that its faults are bad input."""

from dataclasses import replace

import numpy as np

from cwcc.custom.execution import blamed
from cwcc.custom.parts import CustomModel
from cwcc.engines.torch.custom import CustomEngine
from cwcc.engines.torch.support import obstacle
from cwcc.engines.trainer import Trainer
from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.spec.schedules import NoDecay
from cwcc.spec.weights import Arrays
from cwcc.tasks import Dataset

_BATCH = 8


def try_model(spec: RunSpec, dataset: Dataset) -> None:
    model = spec.model
    assert isinstance(model, CustomModel) and model.source
    spec = replace(spec, batch_size=min(spec.batch_size, _BATCH), schedule=NoDecay())
    if obstacle(spec):  # a login node may lack the device that its jobs will have
        spec = replace(spec, device="cpu")
    with blamed("model", model.target, model.source):
        alone, fork = Trainer(spec, dataset), Trainer(spec, dataset)
        assert isinstance(alone.engine, CustomEngine)
        if not _same(alone.state(), fork.state()):
            raise InputError("it starts from other weights each time: draw them from torch's own generator")
        if any(map(np.iscomplexobj, alone.engine.weights().values())):
            raise InputError("keep its complex parameters as real ones, and use torch.view_as_complex")
        if "metrics" in alone.state():
            raise InputError("checkpoints keep the name `metrics` for themselves: rename that parameter")
        longest = max(dataset.train, dataset.test, key=lambda examples: examples.lengths.max())
        longest = longest.take(longest.lengths.argmax(0, keepdims=True))
        alone.advance(1)
        alone.engine.score(longest)
        if dataset.sequences and alone.engine.looks_ahead(longest.tokens[:-1].tolist()):
            raise InputError("it reads later tokens, and so this task's answers: give it a causal mask")
        fork.restore(alone.state(), 1)
        for trainer in (alone, fork):
            trainer.advance(3)
        if spec.device == "cpu" and not _same(alone.state(), fork.state()):
            raise InputError(
                "it does not continue exactly from a checkpoint: keep its state in parameters and buffers, "
                "and draw from torch's own generator"
            )


def _same(first: Arrays, second: Arrays) -> bool:
    return first.keys() == second.keys() and all(
        np.array_equal(first[name], second[name], equal_nan=True) for name in first
    )
