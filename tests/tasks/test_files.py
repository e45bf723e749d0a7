import json
import pickle
import re
from pathlib import Path

import pytest

from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.tasks.archive import dataset_digest, load_dataset, save_dataset
from cwcc.tasks.files import FilesTask
from cwcc.tasks.sequences import END, SEPARATOR, as_words, inputs_matching

TRAIN = "IN: a b OUT: A B\nIN: b OUT: B\nIN: a OUT: A\n"
TEST = "IN: b a OUT: B A\n"


@pytest.fixture
def task(tmp_path, monkeypatch):
    """Writes the files `train` and `test`, and reads them with the given keys."""
    monkeypatch.chdir(tmp_path)

    def task(first=TRAIN, second=TEST, **keys):
        Path("train").write_text(first, encoding="utf-8")
        Path("test").write_text(second, encoding="utf-8")
        return FilesTask.read(**{"train": "train", "test": "test"} | keys)

    return task


def test_it_says_what_was_read_and_what_makes_accuracy_mean_less(task):
    train, _ = task("My data\nsource,target\na b,A B\nb,B").notices()
    assert re.search("2 examples .* line 3 .*'source'.*'target'", train)
    notices = task(TRAIN + "IN: a OUT: B", TEST + "IN: b OUT: B\nIN: c OUT: A").notices()[2:]
    assert [re.findall(r"\d", line) for line in notices] == [["1", "2"], ["1", "3"], ["1", "4"]]


def test_the_id_follows_the_examples_and_not_the_file(task):
    def run_id(*texts):
        return RunSpec(task=task(*texts)).run_id

    assert task().digest == "909b2af231fe2b3e"
    assert run_id() == run_id("output;input\r\nA B;a  b\r\nB;b\r\nA;a\r\n", '["b a", "B A"]')
    trains = TRAIN, TRAIN.replace("A B", "B A"), TRAIN.replace("b OUT: A", "OUT: b A"), TRAIN + TEST
    renamed = run_id(TRAIN.replace("B", "C"), TEST.replace("B", "C"))
    assert len({*map(run_id, trains), run_id(TRAIN, TEST * 2), renamed}) == 6


def test_users_cannot_write_the_special_tokens(task):
    assert task(f"IN: {SEPARATOR} OUT: {END}").build().train.tokens.tolist().count(0) == 1


def test_a_spec_is_saved_without_paths_and_pickled_with_its_examples(task, tmp_path):
    spec = RunSpec(task=task(train=tmp_path / "train", tests={"val": "test"}))
    Path("train").unlink()
    text = json.dumps(spec.to_dict())
    loaded = RunSpec.from_dict(json.loads(text))
    assert tmp_path.name not in text
    assert (loaded, hash(loaded), loaded.run_id) == (spec, hash(spec), spec.run_id)
    assert len(pickle.loads(pickle.dumps(spec)).task.build().train) == 3
    with pytest.raises(InputError, match=spec.task.digest):
        loaded.task.build()


def test_categories_survive_the_archive_and_only_chosen_ones_change_the_id(task):
    plain = task("a é\tA\n", "é a\tA B\na\tB\n")
    cogs = "a é\tA\tprimitive\n", "é a\tA B\tobj_to_subj\na\tB\tgen\n"
    for read, groups, same in [
        (task(*cogs), ("primitive", "obj_to_subj", "gen"), True),
        (task("a é\tA\n", "é a\tA B\t1\na\tB\t2\n", group=3), ("", "1", "2"), False),
        (task("a é\tA\n", "kind,input,output\np,é a,A B\nq,a,B\n", group="kind"), ("", "p", "q"), False),
    ]:
        content = save_dataset(read.build())
        copy = load_dataset(content)
        assert (copy.groups, dataset_digest(copy), read.digest == plain.digest) == (groups, read.digest, same)
        assert next(as_words(copy, copy.test)) == (("é", "a"), ("A", "B"))
    with pytest.raises(InputError, match="damaged"):
        load_dataset(content[:-1])


def test_chance_and_matching_inputs(task):
    data = task(TRAIN, "input,output\na,x\nb,x\nc,x\nd,y\n").build()
    assert data.chance == 0.75
    assert inputs_matching(data, re.compile("b$")).tolist() == [True, True, False]


PARALLEL = {"train": ["train", "test"], "test": ["train", "test"]}


def test_parallel_files_are_read_whole(task):
    marked = "IN: swap A , C OUT: C , A\nIN: copy A OUT: A\n"
    read = task("source\nswap A , C\n\ncopy A\n", "target\nC , A\n\nA\n\n", **PARALLEL)
    assert (read.digest, read.train) == (task(marked, marked).digest, "train+test")


@pytest.mark.parametrize(
    ("train", "keys", "named"),
    [
        ("a\nb", PARALLEL, "2 and 1 lines"),
        ("a\tA", PARALLEL, "whole examples"),
        (TEST, PARALLEL, "whole examples"),
        ("a", PARALLEL | {"separator": "="}, "task.separator"),
        (TRAIN, {"test": None}, "task.test"),
        (TRAIN, {"test_share": 0.5}, "either"),
        (TRAIN, {"split_seed": 1}, "task.split_seed"),
        (TRAIN, {"test": ["a", "b", "c"]}, "task.test"),
        (TRAIN, {"test": None, "test_share": 0.01}, "holds out 0"),
        (TRAIN, {"group": "kind"}, "task.group"),
        (TRAIN, {"tests": {"train": "test"}}, "task.tests.train"),
        ("a a,A B", {"test": "train", "tests": {"val": "test"}}, "line 1: .*'b'"),
        ("a,A\nb,B", {"test": "train", "tests": {"val": "test"}}, "line 1: .*2 tokens"),
    ],
)
def test_bad_input_is_named(task, train, keys, named):
    with pytest.raises(InputError, match=named):
        task(train, **keys)


def test_the_other_file_shows_whether_a_first_line_may_be_a_header(task):
    with pytest.raises(InputError, match="header"):
        task("word,mirror\nabc,cba", "word,mirror\nabd,dba")
    assert len(task("dax,RED\nlug,BLUE\nlug lug,BLUE BLUE\n", "lug dax,BLUE RED\n").build().train) == 3


def test_a_split_keeps_each_input_on_one_side(task):
    lines = [f"{a} + {b} = {a + b}\n" for a in range(5) for b in range(4)] * 2

    def split(lines, **keys):
        read = task("".join(lines), test=None, separator="=", test_share=0.25, **keys)
        assert "not out of distribution" in read.notices()[1]
        data = read.build()
        return [sorted(as_words(data, examples)) for examples in (data.train, data.test)]

    train, test = split(lines)
    assert (len(train), len(test), len(set(test) - set(train))) == (30, 10, 5)
    assert sorted(f"{' '.join(prompt)} = {answer}\n" for prompt, (answer,) in train + test) == sorted(lines)
    assert split(lines[::-1]) == [train, test] != split(lines, split_seed=1)


def test_a_name_that_is_not_utf8_becomes_text(task):
    Path("caf\udce9").write_text(TRAIN)
    assert task(train="caf\udce9").train.isprintable()
