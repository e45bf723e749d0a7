import pytest
import torch

from cwcc.engines.selection import resolve_engine
from cwcc.errors import InputError
from cwcc.spec import ModelSpec


def test_auto_takes_the_native_engine_where_it_can():
    assert resolve_engine("auto", "cpu", ModelSpec()) == ("native", None)
    assert resolve_engine("auto", "cpu", ModelSpec(causal=False)) == ("native", None)


@pytest.mark.parametrize("compiler", ["no-such-compiler", "false", "true"])
def test_a_missing_or_broken_compiler_means_torch_and_advice(compiler, monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", compiler)
    monkeypatch.setenv("CWCC_CACHE", str(tmp_path))
    engine, notice = resolve_engine("auto", "cpu", ModelSpec())
    assert engine == "torch" and compiler in notice and "install g++" in notice and "\n" not in notice
    with pytest.raises(InputError, match="engine=native"):
        resolve_engine("native", "cpu", ModelSpec())


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_a_device_is_used_or_refused_by_name(device):
    with pytest.raises(InputError, match="CPU only"):
        resolve_engine("native", device, ModelSpec())
    if getattr(torch, device).is_available():
        assert resolve_engine("auto", device, ModelSpec()) == ("torch", None)
    else:
        with pytest.raises(InputError, match=f"device={device}"):
            resolve_engine("auto", device, ModelSpec())
