from pathlib import Path

import pytest

from cwcc.cli import main
from cwcc.config.request import read_spec
from cwcc.tasks.files import FilesTask
from cwcc.tasks.sequences import as_words


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: main(["data", *words])


@pytest.mark.parametrize(
    "line",
    [
        "seed=2",
        "task=modular task.modulus=12",
        "task=facts task.entities=3",
        "task=files task.train=a task.test=a",
        pytest.param("task=scan", marks=pytest.mark.extended),
    ],
)
def test_what_is_written_reads_back(data, line):
    Path("a").write_text("input,output\nOUT: é,IN: 007\n", encoding="utf-16")
    assert data("new/folder", *line.split()) == 0
    first = read_spec(line.split()).task.build()
    copy = FilesTask.read("new/folder/train.txt", "new/folder/test.txt").build()
    assert list(as_words(copy, copy.train)) == list(as_words(first, first.train))
    assert list(as_words(copy, copy.test)) == list(as_words(first, first.test))


def test_other_files_are_replaced_only_on_request(data, tmp_path):
    Path("test.txt").write_text("mine")
    assert data(".") == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    lines = ". --force seed=1", ". seed=1", ". seed=2", "--force . seed=2"
    assert [data(*line.split()) for line in lines] == [0, 0, 2, 0]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["test.txt", "train.txt"]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("task=scan", "DIR"),
        ("--config-dir . out", "DIR"),
        ("file", "file"),
        ("file/below", "below"),
        ("out task.keys=1", "task.keys"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(data, tmp_path, capsys, line, named):
    Path("file").touch()
    assert data(*line.split()) == 2
    [message] = capsys.readouterr().err.splitlines()
    assert named in message and [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("x,y,label\n12,3,4", "task.input=[x,y] task.output=label"),
        ("12 3\t4\t0 1", "task.input=1 task.output=2"),
        ("12 3 = 4", "task.separator=="),
        ("12 3 = 4", "task.separator='='"),
        ("12 3 , 4", "task.separator=,"),
        ("123\t4", r"task.tokens=\d{1,2}|[^>]"),
    ],
)
def test_reading_options_arrive_from_the_command_line(data, capsys, text, options):
    Path("a").write_text(text)
    assert data("out", "task=files", "task.train=a", "task.test=a", *options.split()) == 0
    assert Path("out/train.txt").read_text() == "IN: 12 3 OUT: 4\n"
    assert capsys.readouterr().err.count("also occur in training") == 1


def test_parallel_files_arrive_from_the_command_line(data):
    Path("a").write_text("a , b")
    assert data("out", "task=files", "task.train=[a,a]", "task.test=[a,a]") == 0
    assert Path("out/test.txt").read_text() == "IN: a , b OUT: a , b\n"
