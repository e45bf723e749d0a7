"""Without the causal mask the input is read in both directions, and an answer is still never read early."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from cwcc.engines.torch.model import Transformer
from cwcc.engines.trainer import Trainer
from cwcc.spec import ENGINES, ModelSpec, RunSpec
from cwcc.tasks import Examples

OPEN = ModelSpec(dim=16, causal=False, gamma=2)
PROMPT, ANSWER = [3, 1, 2], [4, 2, 1, 3]


@pytest.fixture
def spec(files_task):
    return RunSpec(task=files_task(["IN: a b c d OUT: x y z x y z"]), model=OPEN)


def with_token(tokens, place, token):
    return [*tokens[:place], token, *tokens[place + 1 :]]


@pytest.mark.parametrize("place", range(len(ANSWER)))
def test_an_answer_token_changes_neither_its_own_logits_nor_earlier_ones(spec, place):
    model = Transformer(OPEN, Trainer(spec).engine.weights())
    rows = torch.tensor([PROMPT + ANSWER, PROMPT + with_token(ANSWER, place, 0)])
    before, after = model(rows, prompts=torch.tensor([len(PROMPT)] * 2))
    changed = len(PROMPT) + place
    torch.testing.assert_close(before[:changed], after[:changed], rtol=0, atol=1e-6)
    assert (before[changed:] - after[changed:]).abs().amax(-1).min() > 1e-3


@pytest.mark.parametrize("engine", ENGINES)
def test_the_probabilities_of_all_answers_sum_to_one(spec, engine):
    # They would not if any prediction could see the token that it predicts, or a later one.
    trainer = Trainer(replace(spec, engine=engine))
    answers = list(np.ndindex(*[len(trainer.dataset.vocabulary)] * 3))
    scores = trainer.engine.score(Examples.from_pairs((PROMPT, answer) for answer in answers))
    assert np.exp(-scores.loss).sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("causal", [True, False])
def test_only_the_unmasked_input_reads_ahead(spec, causal):
    model = Transformer(replace(OPEN, causal=causal), Trainer(spec).engine.weights())
    before, after = model(torch.tensor([PROMPT, with_token(PROMPT, 2, 0)]))
    assert torch.allclose(before[0], after[0], atol=1e-6) == causal


def test_attention_patterns_are_those_of_torchs_own_layer(spec):
    model = Transformer(OPEN, Trainer(spec).engine.weights())
    tokens, prompts = torch.tensor([PROMPT + ANSWER]), torch.tensor([3])
    hidden = torch.ones(7, 7, dtype=torch.bool).triu(1)
    hidden[:, :3] = False
    x = model.embed(tokens)
    for block, pattern in zip(model.blocks, model.attention(tokens, prompts), strict=True):
        layer = torch.nn.MultiheadAttention(OPEN.dim, OPEN.heads, bias=False, batch_first=True)
        layer.in_proj_weight.data = torch.cat([block.q.weight, block.k.weight, block.v.weight])
        _, expected = layer(*[block.norm1(x)] * 3, attn_mask=hidden, average_attn_weights=False)
        torch.testing.assert_close(pattern, expected)
        x = block(x, ~hidden)
