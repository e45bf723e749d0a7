import pytest

from cwcc.cli import main
from cwcc.config.request import read_spec
from cwcc.tasks.archive import dataset_digest
from cwcc.tasks.sequences import as_words


def read_back(folder):
    return read_spec(["task=files", f"task.train={folder}/train.txt", f"task.test={folder}/test.txt"]).task


@pytest.mark.parametrize(
    "overrides",
    [
        ["seed=2"],
        ["task=modular", "task.modulus=12", "task.operation=divide"],
        ["task=chain", "task.anchors=3"],
        ["task=additive", "task.train_examples=100", "task.test_examples=10"],
    ],
)
def test_what_is_written_reads_back(tmp_path, overrides):
    assert main(["data", str(tmp_path / "new/folder"), *overrides]) == 0
    data, copy = read_spec(overrides).task.build(), read_back(tmp_path / "new/folder").build()
    assert list(as_words(copy, copy.train)) == list(as_words(data, data.train))
    assert list(as_words(copy, copy.test)) == list(as_words(data, data.test))


def test_scan_reads_back_token_for_token(tmp_path):
    assert main(["data", str(tmp_path), "task=scan"]) == 0
    assert "IN: jump twice OUT: I_JUMP I_JUMP\n" in (tmp_path / "test.txt").read_text()
    assert read_back(tmp_path).digest == dataset_digest(read_spec(["task=scan"]).task.build())


def test_a_users_files_are_described_and_converted(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("input,output\nOUT: é,IN: 007\n", encoding="utf-16")
    overrides = ["task=files", f"task.train={tmp_path}/a.csv", f"task.test={tmp_path}/a.csv"]
    assert main(["data", str(tmp_path), *overrides]) == 0
    assert capsys.readouterr().err.count("also occur in training") == 1
    assert read_back(tmp_path).digest == read_spec(overrides).task.digest


def test_other_files_are_replaced_only_on_request(tmp_path, capsys):
    (tmp_path / "test.txt").write_text("mine")
    assert main(["data", str(tmp_path)]) == 2
    assert "test.txt exists" in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"test.txt": "mine"}

    assert main(["data", str(tmp_path), "--force", "seed=1"]) == 0
    assert main(["data", str(tmp_path), "seed=1"]) == 0
    assert capsys.readouterr().out.count("unchanged") == 2
    assert main(["data", str(tmp_path), "seed=2"]) == 2
    assert main(["data", "--force", str(tmp_path), "seed=2"]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["test.txt", "train.txt"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["task=scan"], "directory comes before"),
        (["file"], "not a directory"),
        (["file/below"], "cannot write"),
        (["out", "task=modular", "task.modulus=1e9"], "task.modulus"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(tmp_path, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    assert main(["data", *words]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.parametrize(
    ("text", "options", "line"),
    [
        ("x,y,label\n1,2,3\n", ["task.input=[x,y]", "task.output=label"], "IN: 1 2 OUT: 3"),
        ("001 t1\t110\t0 1\n", ["task.input=1", "task.output=2"], "IN: 001 t1 OUT: 110"),
        ("1 + 2 = 3\n", ["task.separator=="], "IN: 1 + 2 OUT: 3"),
        ("1 + 2 = 3\n", ["task.separator='='"], "IN: 1 + 2 OUT: 3"),
        ("a b , c\n", ["task.separator=,"], "IN: a b OUT: c"),
        ("<e_1><r_2>\t<e_7>\n", ["task.tokens=<[^>]+>"], "IN: <e_1> <r_2> OUT: <e_7>"),
        ("123+4\t127\n", [r"task.tokens=\d{1,2}|\S"], "IN: 12 3 + 4 OUT: 12 7"),
        ("a , b\n", ["task.train=[a,a]", "task.test=[a,a]"], "IN: a , b OUT: a , b"),
    ],
)
def test_reading_options_arrive_from_the_command_line(tmp_path, monkeypatch, text, options, line):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").write_text(text)
    files = [] if "task.train" in options[0] else ["task.train=a", "task.test=a"]
    assert main(["data", "out", "task=files", *files, *options]) == 0
    assert (tmp_path / "out/train.txt").read_text() == f"{line}\n"
