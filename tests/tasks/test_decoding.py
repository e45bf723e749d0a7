import numpy as np
import pytest
import torch

from cwcc.engines.metrics import exact_match
from cwcc.engines.torch.model import Transformer
from cwcc.engines.trainer import Trainer
from cwcc.spec import ModelSpec, RunSpec
from cwcc.spec.schedules import NoDecay
from cwcc.tasks.scan import commands
from cwcc.tasks.sequences import END, sequence_dataset


@torch.no_grad()
def decode(model, prompt, end, positions):
    tokens = list(prompt)
    while tokens[-1] != end and len(tokens) <= positions:
        tokens.append(int(model(torch.tensor([tokens]))[0, -1].argmax()))
    return tokens[len(prompt) :]


@pytest.mark.parametrize("engine", [pytest.param("torch", marks=pytest.mark.extended), "native"])
def test_exact_match_is_that_of_a_token_by_token_loop(engine):
    short = [pair for pair in commands() if len(pair[1]) <= 3]
    order = np.random.default_rng(0).permutation(len(short))
    data = sequence_dataset([short[i] for i in order[100:]], [short[i] for i in order[:100]])
    spec = RunSpec(steps=80, batch_size=32, engine=engine, model=ModelSpec(dim=32), schedule=NoDecay())
    trainer = Trainer(spec, data)
    trainer.advance(spec.steps)

    model = Transformer(spec.model, trainer.engine.weights())
    pairs = [data.test.pair(index) for index in range(len(data.test))]
    end = data.vocabulary.index(END)
    right = [decode(model, prompt, end, data.positions) == answer for prompt, answer in pairs]
    assert 10 <= sum(right) <= 90, "the comparison needs both right and wrong answers"
    assert exact_match(data.test, trainer.engine.score(data.test)).tolist() == right

    with torch.no_grad():
        forced = [
            int(model(torch.tensor([prompt + answer[:place]]))[0, -1].argmax()) == token
            for prompt, answer in pairs
            for place, token in enumerate(answer)
        ]
    metrics = trainer.final_scores()["metrics"]
    assert metrics["ood_acc"] == pytest.approx(np.mean(right))
    assert metrics["ood_token_acc"] == pytest.approx(np.mean(forced))
