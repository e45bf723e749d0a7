"""`seed=auto`, as far as the request."""

import pytest

from cwcc.config.auto import Auto
from cwcc.errors import InputError


def test_listed_seeds_are_not_automatic(ask):
    assert ask("seed=0,1").auto is None


def test_the_request_holds_every_seed_up_to_the_last_look(ask):
    request = ask("+experiment=window_scan seed=auto looks=2,4 seed_start=30 reference=constant")
    assert request.auto == Auto((2, 4), "constant", 30)
    assert request.sweeps[0].members == ask("+experiment=window_scan seed=30,31,32,33").sweeps[0].members


def test_a_preset_may_ask_for_it_and_typed_seeds_still_win(ask, write):
    write("experiment/mine.yaml", "seeds: auto\nlooks: [3, 6]\nschedule: [none, window]\n")
    assert ask("--config-dir my +experiment=mine").auto == Auto((3, 6), None, 0)
    assert ask("--config-dir my +experiment=mine seed=0").auto is None
    write("experiment/mine.yaml", "seeds: 3\nlooks: [3, 6]\n")
    with pytest.raises(InputError, match="looks goes with `seeds: auto`"):
        ask("--config-dir my +experiment=mine")
