"""`model.init`, from the command line to the stored run."""

import numpy as np
import pytest
import safetensors.torch
import torch
import torch.nn.functional as F

from cwcc.analysis import load_model
from cwcc.errors import InputError
from cwcc.streams import batches

pytestmark = pytest.mark.usefixtures("inline")


@pytest.fixture
def specs(lab):
    tiny = "task.keys=4 task.anchors=3 model.dim=16 batch_size=8 steps=8 eval_every=4"
    return lambda line: lab.read(f"{tiny} {line}")


@pytest.fixture
def first(lab, specs):
    lab.run(runs := specs("schedule=none"))
    return runs[0].run_id


@pytest.mark.parametrize("step", [5, 8])
def test_fine_tuning_is_a_plain_loop_from_those_weights(lab, specs, first, step, tmp_path):
    model, file = load_model(lab.root, first, step), tmp_path / "start.safetensors"
    safetensors.torch.save_file(model.state_dict(), file)
    scan = "schedule=none,window seed=1 model.init="
    runs = specs(f"{scan}{first[:6]}@{step}")
    assert runs == specs(f"{scan}{file}")
    file.unlink()
    lab.expect(runs, 8 + 6)

    rows = torch.tensor(runs[0].task.build().train.tokens).long().view(-1, 4)
    optimizer = torch.optim.Adam(model.parameters(), 3e-3, (0.9, 0.98))
    for batch in batches(1, 0, 8, 8, len(rows)):
        optimizer.zero_grad()
        F.cross_entropy(model(rows[batch, :-1])[:, -1], rows[batch, -1]).backward()
        optimizer.step()
    for name, value in load_model(lab.root, runs[0].run_id).state_dict().items():
        np.testing.assert_allclose(value, model.state_dict()[name], atol=2e-5)


@pytest.mark.extended
def test_weights_that_do_not_fit_are_refused(specs, first):
    for line, named in [
        (f"{first}@8 task.keys=5", r"token.weight is \[7, 16\] there, and \[8, 16\]"),
        (f"{first}@8 model.depth=1", "blocks.1"),
        (f"{first}@8 task.keys=3 task.anchors=4", "vocabulary"),
        (f"{first}@9", "step 8"),
        ("absent.safetensors", "No such file"),
        (__file__, "not a .safetensors"),
    ]:
        with pytest.raises(InputError, match=f"model.init=.*{named}"):
            specs(f"model.init={line}")


@pytest.mark.parametrize("line", ["model.gamma=1.1", "init_seed=3", "batch_size=full task.seed=0 seed=0,1"])
def test_what_given_weights_leave_idle_is_refused(specs, first, line):
    with pytest.raises(InputError, match=line.split()[-1].partition("=")[0]):
        specs(f"model.init={first}@8 {line}")
