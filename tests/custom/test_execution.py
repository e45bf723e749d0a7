"""Hydra's special keys in a `_target_` node mean what they do in Hydra, or are refused."""

import pytest
from hydra.utils import instantiate

from cwcc.custom.execution import bind
from cwcc.custom.parts import freeze
from cwcc.errors import InputError

INNER = {"_target_": "echoes.echo", "size": 2}


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "echoes.py").write_text("def echo(*words, **named):\n    return [list(words), named]\n")
    monkeypatch.syspath_prepend(tmp_path)
    return [tmp_path]


@pytest.mark.parametrize("keys", [{}, {"_recursive_": False}, {"_recursive_": True}, {"_args_": [1, INNER]}])
def test_a_node_gives_what_hydra_gives(home, keys):
    node = {"_target_": "echoes.echo", "_convert_": "all", "inner": INNER, **keys}
    assert bind(freeze("model", node, home, ())[1], node)() == instantiate(node)


@pytest.mark.parametrize("keys", [{"_convert_": "none"}, {"_recursive_": "no"}])
def test_what_cannot_be_honoured_is_refused(home, keys):
    with pytest.raises(InputError, match=f"model.{next(iter(keys))}"):
        freeze("model", INNER | keys, home, ())
