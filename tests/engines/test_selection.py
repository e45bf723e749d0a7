from dataclasses import dataclass

import pytest
import torch

from cwcc.engines.selection import EngineChooser, require_engines
from cwcc.engines.trainer import Trainer
from cwcc.errors import InputError
from cwcc.record import added
from cwcc.spec import SGD, ModelSpec, Muon, RunSpec


@dataclass(frozen=True)
class Sign(SGD):
    kind = "sign"


@dataclass(frozen=True)
class WithNesterov(SGD):
    nesterov: bool = added(False)


def choose(spec, requested="auto", **options):
    chooser = EngineChooser()
    return chooser.choose(spec, requested, **options).engine, list(chooser.notices)


@pytest.mark.parametrize("change", [{}, {"model": ModelSpec(causal=False)}, {"optimizer": WithNesterov()}])
def test_auto_takes_the_native_engine_where_it_can(change):
    assert choose(RunSpec(engine="torch", **change)) == ("native", [])


@pytest.mark.parametrize(
    ("change", "engine", "named"),
    [
        ({"optimizer": Sign()}, "hybrid", "optimizer=sign"),
        ({"optimizer": WithNesterov(nesterov=True)}, "hybrid", "optimizer.nesterov=True"),
        ({"optimizer": Muon()}, "hybrid", "optimizer=muon"),
        ({"device": "cuda"}, "torch", "CPU only"),
    ],
)
def test_what_the_native_engine_does_not_list_is_never_trained_on_it(change, engine, named):
    assert choose(RunSpec(**change)) == (engine, [])
    for attempt in (lambda spec: choose(spec, "native"), Trainer):
        with pytest.raises(InputError, match=named):
            attempt(RunSpec(**change))


@pytest.mark.parametrize("compiler", ["no-such-compiler", "false", "true"])
def test_a_missing_or_broken_compiler_means_torch_and_advice(compiler, monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", compiler)
    monkeypatch.setenv("CWCC_CACHE", str(tmp_path))
    engine, (notice,) = choose(RunSpec())
    assert engine == "torch" and compiler in notice and "install g++" in notice and "\n" not in notice
    assert choose(RunSpec(), finished=lambda spec: spec.engine == "native") == ("native", [])
    with pytest.raises(InputError, match="engine=native"):
        require_engines([RunSpec()])


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_a_missing_device_is_refused_by_name(device, monkeypatch):
    for module in (torch.cuda, torch.backends.mps):
        monkeypatch.setattr(module, "is_available", lambda: False)
    with pytest.raises(InputError, match=f"device={device}"):
        require_engines([RunSpec(engine="torch", device=device)])
