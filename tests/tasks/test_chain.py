from itertools import product

import pytest

from cwcc.errors import InputError
from cwcc.tasks.anchor import Anchor
from cwcc.tasks.chain import Chain
from cwcc.tasks.sequences import as_words


def table(data, examples):
    return {prompt: answer for prompt, (answer,) in as_words(data, examples)}


def test_two_anchors_are_the_anchor_task():
    chain, anchor = Chain(length=2, seed=3).build(), Anchor(seed=3).build()
    assert list(as_words(chain, chain.train)) == list(as_words(anchor, anchor.train))
    assert list(as_words(chain, chain.test)) == list(as_words(anchor, anchor.test))


def test_four_anchors_are_two_pairs_of_the_anchor_task():
    chain, anchor = Chain(5, 3, length=4).build(), Anchor(5, 3).build()
    pair = table(anchor, anchor.train) | table(anchor, anchor.test)
    answers = table(chain, chain.train) | table(chain, chain.test)
    assert len(answers) == len(chain.train) + len(chain.test) == 5 * 3**4
    for (key, a, b, c, d), answer in answers.items():
        assert answer == pair[pair[key, a, b], c, d]


@pytest.mark.parametrize(("share", "chains"), [(0.7, 358), (8 / 512, 8)])
def test_whole_chains_are_held_out_and_every_anchor_is_trained_in_every_place(share, chains):
    data = Chain(train_share=share).build()
    train, test = ({prompt[1:] for prompt in table(data, examples)} for examples in (data.train, data.test))
    assert (len(train), len(test)) == (chains, 512 - chains) and train.isdisjoint(test)
    places = {placed for chain in train for placed in enumerate(chain)}
    assert places == set(product(range(3), (f"a{i}" for i in range(1, 9))))


@pytest.mark.parametrize(
    "settings",
    [{"length": 1}, {"length": 6}, {"length": 10**12}, {"keys": 10**6}, {"train_share": 0.01}],
)
def test_bad_settings_name_their_field(settings):
    with pytest.raises(InputError, match=f"task.{next(iter(settings))}"):
        Chain(**settings)
