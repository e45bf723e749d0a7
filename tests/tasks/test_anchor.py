import pytest
from hypothesis import given
from hypothesis import strategies as st

from cwcc.errors import InputError
from cwcc.tasks.anchor import Anchor


def table(examples):
    return {tuple(prompt): answer for prompt, (answer,) in map(examples.pair, range(len(examples)))}


def test_the_papers_sizes():
    data = Anchor().build()
    assert (len(data.train), len(data.test), len(data.vocabulary), data.positions) == (720, 304, 24, 3)


@given(st.integers(2, 6), st.integers(2, 7), st.floats(0, 0.99), st.integers(0, 2**40))
def test_no_held_out_pair_occurs_in_training_and_every_anchor_does(keys, anchors, position, seed):
    pairs = anchors + int(position * (anchors**2 - anchors))
    data = Anchor(keys, anchors, pairs / anchors**2, seed).build()
    train, test = ({prompt[1:] for prompt in table(examples)} for examples in (data.train, data.test))
    assert (len(train), len(test)) == (pairs, anchors**2 - pairs) and train.isdisjoint(test)
    assert {i for i, _ in train} == {j for _, j in train} == set(range(keys, keys + anchors))


def test_answers_are_compositions_of_permutations():
    data = Anchor(seed=5).build()
    answers = table(data.train) | table(data.test)
    anchors = range(16, 24)
    maps = {(i, j): [answers[key, i, j] for key in range(16)] for i in anchors for j in anchors}
    assert len(set(map(tuple, maps.values()))) == 64
    for (i, j), composed in maps.items():
        # πⱼπᵢ = (πⱼπₐ)(πₐπₐ)⁻¹(πₐπᵢ) for any anchor a.
        assert composed == [maps[16, j][maps[16, 16].index(maps[i, 16][key])] for key in range(16)]


@pytest.mark.parametrize("settings", [{"keys": 10**9}, {"anchors": 4000}, {"train_share": 0.999}])
def test_impossible_sizes_name_their_field(settings):
    with pytest.raises(InputError, match=f"task.{next(iter(settings))}"):
        Anchor(**settings)
