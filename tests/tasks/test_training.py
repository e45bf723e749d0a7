"""Training and scoring, against a plain PyTorch loop that reads one example at a time."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from cwcc.engines.torch.model import Transformer
from cwcc.engines.trainer import Trainer
from cwcc.spec import SGD, ModelSpec, RunSpec
from cwcc.spec.schedules import NoDecay
from cwcc.streams import batches
from cwcc.tasks.facts import Facts
from cwcc.tasks.files import FilesTask
from cwcc.tasks.text import TextTask

STEPS = 12
FILES = {
    "text": "the cat sat on the mat. " * 4,
    "other": "a cat has the hat. " * 2,
    "train": "a,A\nb,B\na b,A B\nb b,A\n",
    "test": "input,output,kind\na,A,old\nb,B,old\nb a,B A,new\n",
}
TASKS = {
    "facts": lambda tests: Facts(3, 3, 2),
    "text": lambda tests: TextTask.read("text", context=6, tests={"val": "other"} if tests else None),
    "files": lambda tests: FilesTask.read(
        "train", "test", group="kind", tests={"val": "train"} if tests else None
    ),
}


def predict(model, examples, indices):
    """The logits and the targets of the answer tokens of each example."""
    for prompt, answer in map(examples.pair, indices):
        yield model(torch.tensor([prompt + answer[:-1]]))[0, -len(answer) :], torch.tensor(answer)


def loss(predictions):
    return F.cross_entropy(*map(torch.cat, zip(*predictions, strict=True)))


@pytest.mark.parametrize("engine", ["native", "torch"])
@pytest.mark.parametrize("kind", TASKS)
def test_weights_and_scores_are_those_of_a_plain_loop(tmp_path, monkeypatch, engine, kind):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    shape = ModelSpec(dim=16, causal=kind != "facts")
    settings = {
        "batch_size": 4,
        "engine": engine,
        "model": shape,
        "optimizer": SGD(0.03),
        "schedule": NoDecay(),
    }
    trainer, without_tests = (
        Trainer(RunSpec(task=TASKS[kind](tests), **settings)) for tests in (True, False)
    )
    data, model = trainer.dataset, Transformer(shape, trainer.engine.weights())
    optimizer = torch.optim.SGD(model.parameters(), 0.03, 0.9)
    for batch in batches(0, 0, STEPS, 4, len(data.train)):
        optimizer.zero_grad()
        loss(predict(model, data.train, batch)).backward()
        optimizer.step()
    trainer.advance(STEPS)
    without_tests.advance(STEPS)
    np.testing.assert_equal(trainer.engine.weights(), without_tests.engine.weights())
    for name, value in trainer.engine.weights().items():
        np.testing.assert_allclose(value, model.state_dict()[name], atol=1e-4)

    scores, accuracies = trainer.final_scores(), {}
    for name, examples in {"train": data.train, "ood": data.test, **data.tests}.items():
        predictions = list(predict(model, examples, range(len(examples))))
        right = [(logits.argmax(-1) == targets).numpy() for logits, targets in predictions]
        accuracies[name] = [each.mean() if kind == "text" else each.all() for each in right]
        expected = {f"{name}_loss": loss(predictions).item(), f"{name}_acc": np.mean(accuracies[name])}
        assert {key: scores["metrics"][key] for key in expected} == pytest.approx(expected, abs=1e-4)
    assert any(accuracies["train"]) and ("val" in accuracies) == (kind != "facts")
    if kind == "files":
        tokens = [logits.argmax(-1) == targets for logits, targets in predict(model, data.test, range(3))]
        assert scores["metrics"]["ood_token_acc"] == pytest.approx(np.concatenate(tokens).mean())
        old, new = np.mean(accuracies["ood"][:2]), accuracies["ood"][2]
        assert scores["groups"] == {"train": {}, "ood": {"old": old, "new": new}}
