import json
import pickle

import pytest

from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.tasks.anchor import Anchor
from cwcc.tasks.archive import dataset_digest, load_dataset, save_dataset
from cwcc.tasks.files import FilesTask
from cwcc.tasks.sequences import END, SEPARATOR, as_words

TRAIN = "IN: a b OUT: A B\nIN: b OUT: B\nIN: a OUT: A\n"
TEST = "IN: b a OUT: B A\n"


@pytest.fixture
def task(tmp_path):
    def task(train=TRAIN, test=TEST, suffix="txt"):
        paths = tmp_path / f"train.{suffix}", tmp_path / f"test.{suffix}"
        for path, text in zip(paths, (train, test), strict=True):
            path.write_text(text, encoding="utf-8")
        return FilesTask.read(*paths)

    return task


def test_it_says_what_was_read(task):
    train, test, sizes = task().notices()
    assert "3 examples" in train and "train.txt" in train and "1 example " in test
    assert sizes == "The vocabulary has 4 tokens, and the longest example 4"


@pytest.mark.parametrize(
    ("train", "test", "warning"),
    [
        ("", "IN: b OUT: B\n", "also occur in training: 1 of 2, the first on line 2"),
        ("", "IN: b OUT: A\n", "occurs in training with another output: 1 of 2, the first on line 2"),
        (
            "",
            "\nIN: c c OUT: C\n",
            "never occur in training (2 tokens: 'c', 'C'): 1 of 2, the first on line 3",
        ),
        ("IN: a OUT: B\n", "", "came earlier with another output: 1 of 4, the first on line 4"),
    ],
)
def test_warnings(task, train, test, warning):
    [found] = [line for line in task(TRAIN + train, TEST + test).notices() if line.startswith("warning: ")]
    assert found.endswith(warning)


def test_the_id_follows_the_examples_and_not_the_file(task):
    def run_id(*args):
        return RunSpec(task=task(*args)).run_id

    assert run_id() == run_id("output;input\r\nA B;a  b\r\nB;b\r\nA;a\r\n", '["b a", "B A"]', "csv")
    changed = [
        run_id(),
        run_id(TRAIN.replace("A B", "B A")),
        run_id(TRAIN.replace("b OUT: A", "OUT: b A")),
        run_id(TRAIN.replace("B", "C"), TEST.replace("B", "C")),
        run_id(TRAIN + TEST, TEST),
        run_id(TRAIN, TEST * 2),
    ]
    assert len(set(changed)) == len(changed)


def test_users_cannot_write_the_special_tokens(task):
    data = task(f"IN: {SEPARATOR} <sep> OUT: {END} <eos>\n").build()
    prompt, answer = data.train.pair(0)
    assert [data.vocabulary[token] for token in prompt] == [*SEPARATOR.split(), "<sep>", SEPARATOR]
    assert [data.vocabulary[token] for token in answer] == [*END.split(), "<eos>", END]
    assert len(set(data.vocabulary)) == len(data.vocabulary)


def test_a_saved_spec_keeps_the_id_and_no_path(task, tmp_path):
    spec = RunSpec(task=task())
    text = json.dumps(spec.to_dict())
    assert tmp_path.name not in text
    loaded = RunSpec.from_dict(json.loads(text))
    assert (loaded, hash(loaded), loaded.run_id) == (spec, hash(spec), spec.run_id)
    with pytest.raises(InputError, match=spec.task.digest):
        loaded.task.build()


def test_the_files_are_read_once(task, tmp_path):
    read = task()
    (tmp_path / "train.txt").unlink()
    assert len(pickle.loads(pickle.dumps(read)).build().train) == 3


def test_the_archive_keeps_everything(task):
    for data in (task('IN: é 跳 OUT: \\ "\n').build(), Anchor().build()):
        copy = load_dataset(save_dataset(data))
        assert (copy.sequences, copy.chance, copy.groups) == (data.sequences, data.chance, data.groups)
        assert list(as_words(copy, copy.train)) == list(as_words(data, data.train))
        assert list(as_words(copy, copy.test)) == list(as_words(data, data.test))
        assert dataset_digest(copy) == dataset_digest(data)
    with pytest.raises(InputError, match="damaged"):
        load_dataset(save_dataset(data)[:-1])
