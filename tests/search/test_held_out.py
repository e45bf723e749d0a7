import numpy as np
import pytest

from cwcc.errors import InputError
from cwcc.search.held_out import split_held_out
from cwcc.tasks import Dataset, Examples
from cwcc.tasks.anchor import Anchor


def prompts(examples):
    return [tuple(examples.pair(index)[0]) for index in range(len(examples))]


def dataset(pairs, groups=()):
    return Dataset(
        tuple("abcdef"), Examples.from_pairs([([0], [1])]), Examples.from_pairs(pairs), groups=groups
    )


def test_an_anchor_pair_is_searched_on_or_confirmed_on_but_never_both():
    data = Anchor().build()
    search, confirmation = map(prompts, split_held_out(data))
    assert sorted(search + confirmation) == sorted(prompts(data.test))
    pairs = [{prompt[1:] for prompt in part} for part in (search, confirmation)]
    assert list(map(len, pairs)) == [10, 9] and pairs[0].isdisjoint(pairs[1])


@pytest.mark.parametrize("groups", [(), ("one group",) * 11])
def test_without_groups_the_copies_of_a_prompt_stay_together_in_any_order(groups):
    pairs = [([token, 0], [1] * copy) for token in range(5) for copy in (1, 2)]
    search, confirmation = (set(prompts(part)) for part in split_held_out(dataset(pairs, groups)))
    assert (len(search), len(confirmation)) == (3, 2) and search.isdisjoint(confirmation)
    shuffled = [pairs[index] for index in np.random.default_rng(0).permutation(10)]
    assert set(prompts(split_held_out(dataset(shuffled, groups)).search)) == search


def test_one_prompt_cannot_be_split():
    with pytest.raises(InputError, match="holds out one prompt"):
        split_held_out(dataset([([0], [1]), ([0], [2])]))
