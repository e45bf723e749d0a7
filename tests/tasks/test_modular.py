import math

import pytest

from cwcc.errors import InputError
from cwcc.tasks.modular import Modular

HOLDS = {
    "add": lambda a, b, answer: a + b - answer,
    "subtract": lambda a, b, answer: answer + b - a,
    "multiply": lambda a, b, answer: a * b - answer,
    "divide": lambda a, b, answer: answer * b - a,
}


def rows(examples):
    return [tuple(row) for row in examples.tokens.reshape(-1, 4).tolist()]


@pytest.mark.parametrize("operation", HOLDS)
@pytest.mark.parametrize("p", [2, 12, 67])
def test_every_pair_occurs_once_with_its_answer(operation, p):
    data = Modular(p, operation, 0.5).build()
    table = rows(data.train) + rows(data.test)
    divisors = [b for b in range(p) if operation != "divide" or math.gcd(b, p) == 1]
    assert sorted(row[:2] for row in table) == [(a, b) for a in range(p) for b in divisors]
    assert all(HOLDS[operation](a, b, answer) % p == 0 and 0 <= answer < p for a, b, _, answer in table)
    assert {data.vocabulary[row[2]] for row in table} == {"="}
    assert len(data.vocabulary) == p + 1


def test_the_split_has_the_share_and_follows_the_seed():
    data = Modular().build()
    assert (len(data.train), len(data.test)) == (1796, 2693)
    assert rows(Modular().build().train) == rows(data.train) != rows(Modular(seed=1).build().train)
    assert set(rows(data.train)) < set(rows(Modular(train_share=0.6).build().train))


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"modulus": 1}, "task.modulus"),
        ({"modulus": 10**30}, "task.modulus"),
        ({"modulus": 7.5}, "task.modulus"),
        ({"operation": "power"}, "task.operation"),
        ({"train_share": 40}, "task.train_share"),
        ({"modulus": 3, "train_share": 0.01}, "task.train_share"),
        ({"modulus": 3, "train_share": 0.99}, "task.train_share"),
    ],
)
def test_bad_settings_name_their_field(settings, field):
    with pytest.raises(InputError, match=field):
        Modular(**settings)
