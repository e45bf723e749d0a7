"""The generated tasks, each against its definition."""

import math
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cwcc.errors import InputError
from cwcc.tasks import TASKS
from cwcc.tasks.sequences import as_words


def tables(kind, *values, **keys):
    """The training and the test set, each as {prompt: answer}."""
    data = TASKS[kind](*values, **keys).build()
    return [
        {prompt: answer for prompt, (answer,) in as_words(data, each)} for each in (data.train, data.test)
    ]


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [("anchor", (720, 304, 24, 3)), ("modular", (1796, 2693, 68, 3)), ("facts", (2304, 2688, 44, 3))],
)
def test_the_default_sizes_and_the_seed(kind, sizes):
    data = TASKS[kind]().build()
    assert (len(data.train), len(data.test), len(data.vocabulary), data.positions) == sizes
    assert tables(kind) == tables(kind) != tables(kind, seed=1)


@settings(max_examples=30)
@given(st.integers(2, 6), st.integers(2, 3), st.floats(0, 0.99), st.integers(0, 2**40))
def test_whole_chains_are_held_out_and_every_anchor_is_trained_in_every_place(anchors, length, place, seed):
    total = anchors**length
    chains = anchors + int(place * (total - anchors))
    train, test = (
        {prompt[1:] for prompt in each} for each in tables("chain", 2, anchors, chains / total, seed, length)
    )
    assert (len(train), len(test)) == (chains, total - chains) and train.isdisjoint(test)
    assert len({placed for chain in train for placed in enumerate(chain)}) == length * anchors


def test_answers_are_compositions_of_permutations():
    train, test = tables("anchor", 5, 3)
    assert tables("chain", 5, 3, length=2) == [train, test]
    pair = train | test
    undone = {pair[str(key), "a1", "a1"]: str(key) for key in range(5)}
    for (key, i, j), answer in pair.items():  # πⱼπᵢ = (πⱼπ₁)(π₁π₁)⁻¹(π₁πᵢ)
        assert answer == pair[undone[pair[key, i, "a1"]], "a1", j]
    train, test = tables("chain", 5, 3, length=4)
    assert len(train | test) == 5 * 3**4
    for (key, a, b, c, d), answer in (train | test).items():
        assert answer == pair[pair[key, a, b], c, d]


def test_a_chain_of_facts_is_answered_by_two_trained_facts():
    train, test = tables("facts", entities=6, relations=4, ratio=1.5)
    chains = {prompt: answer for prompt, answer in (train | test).items() if len(prompt) == 3}
    assert (len(train), len(test), len(chains)) == (24 + 36, 96 - 36, 96)
    for (entity, first, second), answer in chains.items():
        assert answer == train[train[entity, first], second]


@pytest.mark.parametrize("length", [3, 9])
def test_the_additive_answer_is_the_key_plus_both_shifts(length):
    adds = {"a1": 5, "a2": 1, "a3": -2, "a4": -8}
    data = TASKS["additive"](length, 2000, 200).build()
    places = set()
    for (prompt, (answer,)), label in zip(
        [*as_words(data, data.train), *as_words(data, data.test)], data.groups, strict=True
    ):
        first, second = (place for place, word in enumerate(prompt) if word in adds)
        assert label.split() == list(prompt[first : first + 2])
        assert int(answer) == int(prompt[first - 1]) + adds[prompt[first]] + adds[prompt[second]]
        places.add(first - 1)
    assert places == set(range(length - 2)) and len(set(data.groups[:2000])) == 14
    assert set(data.groups[2000:]) - set(data.groups[:2000]) == {"a3 a4", "a4 a3"}
    assert tables("additive", length, 20, 9)[1] == tables("additive", length, 30, 9)[1]


@pytest.mark.parametrize("operation", ["add", "subtract", "multiply", "divide"])
@pytest.mark.parametrize("p", [2, 12])
def test_every_pair_of_residues_occurs_once_with_its_answer(operation, p):
    train, test = tables("modular", p, operation, 0.5)
    divisors = [b for b in range(p) if operation != "divide" or math.gcd(b, p) == 1]
    assert len(train) + len(test) == p * len(divisors)
    for a, b in product(range(p), divisors):
        c = int((train | test)[str(a), str(b), "="])
        errors = {"add": a + b - c, "subtract": c + b - a, "multiply": a * b - c, "divide": c * b - a}
        assert errors[operation] % p == 0 and c < p
    assert train.keys() <= tables("modular", p, operation, 0.6)[0].keys()


BAD_SETTINGS = {
    "additive": {"length": [2, 5000], "train_examples": [10**9], "test_examples": [1]},
    "anchor": {"keys": [10**9], "anchors": [4000], "train_share": [0.999]},
    "chain": {"length": [1, 6, 10**12], "keys": [10**6], "train_share": [0.01]},
    "modular": {"modulus": [1, 10**30, 7.5], "operation": ["power"], "train_share": [40, 1e-5, 0.99999]},
    "scan": {"split": ["jump"]},
    "facts": {"entities": [1], "relations": [10**6], "ratio": [-1, 12]},
}


@pytest.mark.parametrize("kind", BAD_SETTINGS)
def test_bad_settings_name_their_field(kind):
    for key, values in BAD_SETTINGS[kind].items():
        for value in values:
            with pytest.raises(InputError, match=f"task.{key}"):
                TASKS[kind](**{key: value})
