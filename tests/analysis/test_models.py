import shutil

import numpy as np
import pytest
import torch

from cwcc.analysis import (
    attention_patterns,
    load_dataset,
    load_metrics,
    load_model,
    matrix_norms,
    matrix_spectra,
    replay,
)
from cwcc.engines.trainer import Trainer
from cwcc.errors import InputError
from cwcc.store import Store

pytestmark = pytest.mark.filterwarnings("error::cwcc.analysis.load.LoadWarning")


@pytest.fixture(scope="module")
def curve(outputs):
    curves = load_metrics(outputs, experiment="window_scan")
    return curves.query("onset == 40 and seed == 1").set_index("step")


@pytest.fixture
def run_id(curve):
    return curve["run_id"].iloc[0]


def test_any_step_equals_training_straight_to_it(copy, run_id):
    trainer, expected = Trainer(Store(copy).run(run_id).spec), {}
    for step in (0, 1, 40, 47, 80):
        trainer.advance(step)
        expected[step] = trainer.engine.weights()
    models = [*replay(copy, run_id, [80, 1, 47, 0, 40]), (47, load_model(copy, run_id[:8], step=47))]
    shutil.rmtree(copy / "trunks")
    models += [(47, load_model(copy, run_id, step=47)), (80, load_model(copy, run_id))]
    assert len(models) == 8
    for step, model in models:
        for name, value in model.state_dict().items():
            np.testing.assert_array_equal(value.numpy(), expected[step][name])


def test_the_model_gives_the_recorded_metrics(outputs, run_id, curve):
    model = load_model(outputs, run_id, step=48)
    rows = torch.as_tensor(load_dataset(outputs, run_id).test.tokens).long().reshape(-1, 4)
    loss = torch.nn.functional.cross_entropy(model(rows[:, :3])[:, -1], rows[:, 3])
    assert loss.item() == pytest.approx(curve["ood_loss"][48], rel=1e-4)
    norms = matrix_norms(model).set_index("parameter")
    assert norms["participation_ratio"]["blocks.1.v.weight"] == pytest.approx(curve["condensation_2"][48])
    assert norms["norm"]["head.weight"] == pytest.approx(model.head.weight.norm().item())
    spectrum = matrix_spectra(model).query("layer == 1 and matrix == 'up'")["singular_value"]
    np.testing.assert_allclose(spectrum, torch.linalg.svdvals(model.blocks[0].up.weight).detach(), rtol=1e-4)


def test_a_replay_that_drifts_says_so(outputs, run_id, monkeypatch):
    monkeypatch.setattr(Trainer, "advance", lambda self, stop: None)
    with pytest.warns(UserWarning, match="is not exact"):
        load_model(outputs, run_id, step=16)


@pytest.mark.parametrize(
    ("function", "argument", "message"),
    [
        (load_model, 81, "at most 80"),
        (load_model, -1, "at least 0"),
        (load_model, 1.5, "whole number"),
        (attention_patterns, "3 a1 zz", "no token 'zz'"),
        (attention_patterns, "3 a1 a2 a3", "1 to 3 tokens"),
        (attention_patterns, 304, "at most 303"),
    ],
)
def test_bad_requests(outputs, run_id, function, argument, message):
    with pytest.raises(InputError, match=message):
        function(outputs, run_id, argument)
    with pytest.raises(InputError, match="zzz"):
        function(outputs, "zzz")


def test_attention_is_drawn_for_the_step_and_the_examples_asked_for(outputs, run_id):
    model, dataset = load_model(outputs, run_id, step=48), load_dataset(outputs, run_id)
    prompt = dataset.test.pair(5)[0]
    words = " ".join(dataset.vocabulary[token] for token in prompt)
    figure = attention_patterns(outputs, run_id, [5, words], step=48)
    by_number, by_words = np.reshape([ax.images[0].get_array() for ax in figure.axes[:-1]], (2, 4, 3, 3))
    block = model.blocks[0]
    x = block.norm1(model.token.weight[prompt] + model.position.weight[:3])
    second_head = (block.q(x)[:, 8:] @ block.k(x)[:, 8:].T / 8**0.5).softmax(-1)
    np.testing.assert_allclose(by_number[1], second_head.detach(), rtol=1e-5)
    np.testing.assert_array_equal(by_number, by_words)
