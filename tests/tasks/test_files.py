import json
import os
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
    train, test, sizes = task("My data\n" + TRAIN).notices()
    assert "3 examples" in train and "line 1" in train and "test.txt" in test
    assert sizes == "The vocabulary has 4 tokens, and the longest example 4"


@pytest.mark.parametrize(
    ("train", "test", "warning"),
    [
        ("", "IN: b OUT: B\n", "also occur in training: 1, the first on line 2"),
        ("", "IN: b OUT: A\n", "training with another output: 1, the first on line 2"),
        ("", "\nIN: c c OUT: C\n", "('C', 'c'): 1, the first on line 3"),
        ("IN: a OUT: B\n", "", "earlier with another output: 1, the first on line 4"),
    ],
)
def test_warnings(task, train, test, warning):
    [found] = [line for line in task(TRAIN + train, TEST + test).notices() if line.startswith("warning: ")]
    assert found.endswith(warning)


def test_the_id_follows_the_examples_and_not_the_file(task):
    def run_id(*args):
        return RunSpec(task=task(*args)).run_id

    assert task().digest == "909b2af231fe2b3e"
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


@pytest.fixture
def write(tmp_path):
    def write(**texts):
        for name, text in texts.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        return [tmp_path / name for name in texts]

    return write


def test_parallel_files_are_read_whole(write):
    pair = write(src="swap A1 B2 , C3\n\ncopy A1\n", tgt="C3 , A1\n\nA1\n\n")
    [marked] = write(marked="IN: swap A1 B2 , C3 OUT: C3 , A1\nIN: copy A1 OUT: A1\n")
    assert FilesTask.read(pair, pair).digest == FilesTask.read(marked, marked).digest
    assert FilesTask.read(pair, marked).train == "src+tgt"
    with pytest.raises(InputError, match=r"\[inputs,outputs\]"):
        FilesTask.read(pair[0], pair[0])


@pytest.mark.parametrize(
    ("inputs", "outputs", "options", "cause"),
    [
        ("a\nb\n", "A\n", {}, "2 and 1 lines"),
        ("\na\n", "A\nB\n", {}, "line 1"),
        ("a\tA\n", "b\tB\n", {}, "whole examples"),
        ("input,output\na,A\n", "input,output\nb,B\n", {}, "whole examples"),
        (TEST, TEST, {}, "whole examples"),
        ("a\n", "A\n", {"separator": "="}, "leave out"),
    ],
)
def test_files_that_are_not_parallel(write, inputs, outputs, options, cause):
    pair = write(src=inputs, tgt=outputs)
    with pytest.raises(InputError, match=cause):
        FilesTask.read(pair, pair, **options)


def test_a_split_keeps_each_input_on_one_side(write):
    lines = [f"{a} + {b} = {a + b}\n" for a in range(5) for b in range(4)] * 2
    paths = write(forward="".join(lines), backward="".join(reversed(lines)))

    def split(path, **options):
        task = FilesTask.read(path, separator="=", test_share=0.25, **options)
        assert sum("not out of distribution" in line for line in task.notices()) == 1
        data = task.build()
        return [sorted(as_words(data, examples)) for examples in (data.train, data.test)]

    train, test = split(paths[0])
    assert (len(train), len(test), len(set(test))) == (30, 10, 5)
    assert sorted(f"{' '.join(prompt)} = {answer}\n" for prompt, (answer,) in train + test) == sorted(lines)
    assert not set(train) & set(test)
    assert split(paths[1]) == [train, test] != split(paths[0], split_seed=1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "task.test"),
        ({"test": "a", "test_share": 0.5}, "not both"),
        ({"test": "a", "split_seed": 1}, "only with task.test_share"),
        ({"test": ["a", "b", "c"]}, "task.test must be one file"),
        ({"test_share": 20}, "below 1"),
        ({"test_share": 0.01}, "holds out 0 of the 3"),
    ],
)
def test_bad_splits(write, options, cause):
    with pytest.raises(InputError, match=cause):
        FilesTask.read(*write(train=TRAIN), **options)


def test_an_unknown_header_shows_by_heading_both_files(task):
    with pytest.raises(InputError, match="'word', 'mirror' could be a header"):
        task("word,mirror\nabc,cba\n", "word,mirror\nabd,dba\n")
    primitive = task("dax,RED\nlug,BLUE\nlug lug,BLUE BLUE\n", "lug dax,BLUE RED\n")
    assert len(primitive.build().train) == 3


def test_chance_is_the_share_of_the_most_common_test_answer(task):
    assert task(test="input,output\na,x\nb,x\nc,x\nd,y\n").build().chance == 0.75


def test_inputs_that_are_single_tokens_get_a_warning(write):
    [path] = write(data='{"input_text": "<e_1><r_2>", "target_text": "<e_7>"}\n')
    for tokens, warned in [(None, True), ("<[^>]+>", False)]:
        assert (
            any("task.tokens" in line for line in FilesTask.read(path, path, tokens=tokens).notices())
            == warned
        )


def test_a_name_that_is_not_utf8_becomes_text(write):
    [path] = write(**{os.fsdecode(b"caf\xe9.txt"): TRAIN})
    task = FilesTask.read(path, path)
    assert task.train.startswith("caf") and all(map(str.isprintable, [task.train, *task.notices()]))
