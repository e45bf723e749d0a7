import pytest

from cwcc.errors import InputError
from cwcc.tasks.additive import Additive
from cwcc.tasks.sequences import as_words

ADDS = {"a1": 5, "a2": 1, "a3": -2, "a4": -8}


@pytest.mark.parametrize("length", [3, 9])
def test_the_answer_is_the_key_plus_both_shifts(length):
    data = Additive(length, train_examples=2000, test_examples=200).build()
    labels, places, keys = [], set(), set()
    for prompt, (answer,) in [*as_words(data, data.train), *as_words(data, data.test)]:
        first, second = (place for place, word in enumerate(prompt) if word in ADDS)
        assert len(prompt) == length and second == first + 1
        assert all(word in ADDS or 20 <= int(word) <= 99 for word in prompt)
        assert int(answer) == int(prompt[first - 1]) + ADDS[prompt[first]] + ADDS[prompt[second]]
        labels.append(f"{prompt[first]} {prompt[second]}")
        places.add(first - 1)
        keys.add(int(prompt[first - 1]))
    assert places == set(range(length - 2)) and keys == set(range(20, 100))
    assert data.groups == tuple(labels)
    assert set(labels[2000:]) == {"a3 a4", "a4 a3"}
    assert set(labels[:2000]) == {f"{a} {b}" for a in ADDS for b in ADDS} - {"a3 a4", "a4 a3"}


def test_the_test_set_follows_the_seed_and_not_the_training_size():
    def tokens(**settings):
        return Additive(**settings).build().test.tokens.tolist()

    assert tokens(train_examples=100) == tokens(train_examples=200) != tokens(train_examples=100, seed=1)


@pytest.mark.parametrize(
    "settings", [{"length": 2}, {"length": 5000}, {"train_examples": 10**9}, {"test_examples": 1}]
)
def test_bad_settings_name_their_field(settings):
    with pytest.raises(InputError, match=f"task.{next(iter(settings))}"):
        Additive(**settings)
