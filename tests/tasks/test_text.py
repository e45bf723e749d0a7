import re

import pytest

from cwcc.errors import InputError
from cwcc.tasks.archive import dataset_digest, load_dataset, save_dataset
from cwcc.tasks.sequences import as_words, inputs_matching
from cwcc.tasks.text import TextTask

TEXT = "the cat sat.\nthe dog ran, and é!\n" * 10


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"a": TEXT.encode(), "empty": b"", "binary": bytes(range(256)), "other": b"xyz" * 99}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    return TextTask.read


def test_each_character_is_predicted_once_and_the_last_tenth_is_held_out(read):
    task = read("a", context=8, tests={"all": "a"})
    data = load_dataset(save_dataset(task.build()))
    assert dataset_digest(data) == task.digest and data.positions == 8
    for examples, text in [(data.train, TEXT[:297]), (data.test, TEXT[297:]), (data.tests["all"], TEXT)]:
        windows = [text[i : i + 9] for i in range(0, len(text) - 8, 8)]
        assert ["".join(prompt + answer) for prompt, answer in as_words(data, examples)] == windows
    assert data.chance == TEXT[298:].count(" ") / 32
    expected = ["e c" in TEXT[i : i + 9] for i in range(0, 289, 8)]
    assert inputs_matching(data, re.compile("e c")).tolist() == expected


@pytest.mark.parametrize(("tokens", "words"), [(None, "the cat sat. the"), (r"\w+|\S", "the cat sat .")])
def test_longer_tokens(read, tokens, words):
    data = read("a", "a", context=3, tokens=tokens).build()
    prompt, answer = next(as_words(data, data.test))
    assert " ".join(prompt + answer) == words


@pytest.mark.parametrize(
    ("train", "keys", "named"),
    [
        ("empty", {}, "empty has 0 tokens"),
        ("binary", {}, "binary is not text"),
        ("a", {}, "last tenth .*task.context=64"),
        (["a", "a"], {}, "task.train"),
        ("a", {"context": 0}, "task.context"),
        ("a", {"tokens": r"\w+"}, "task.tokens"),
        ("a", {"tests": {"ood": "a"}}, "task.tests.ood"),
        ("a", {"tests": {"val": "other"}}, "task.tests.val .* 'x'"),
    ],
)
def test_bad_input_is_named(read, train, keys, named):
    with pytest.raises(InputError, match=named):
        read(train, **keys)
