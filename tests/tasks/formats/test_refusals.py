"""What is broken, ambiguous or too large gets one line, with the file and the line."""

import gzip
import os

import pytest

from cwcc.errors import InputError
from cwcc.tasks.files import FilesTask
from cwcc.tasks.limits import MAX_EXAMPLE_TOKENS, MAX_FILE_MB, MAX_VOCABULARY

MARKED = "IN: a OUT: b\n\n"
RECORD = '{"input": "a", "output": "b"}\n\n'


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (MARKED + "IN: a\n", 3, "no ` OUT: `"),
        (MARKED + "a b\n", 3, "expected `IN:"),
        ("a OUT: b\n" + MARKED, 1, "expected `IN:"),
        (MARKED + "IN: a OUT: b OUT: c\n", 3, "OUT: occurs twice"),
        (MARKED + "IN: a IN: b OUT: c\n", 3, "IN: occurs twice"),
        (MARKED + "IN: OUT: b\n", 3, "input is empty"),
        (MARKED + "IN: a OUT:\n", 3, "output is empty"),
        (MARKED + "IN: \x1b[31ma OUT: b\n", 3, "U+001B"),
        ("just some words\nand more\n", 1, "task.separator"),
        ("input,output\na,b\na,b,c\n", 3, "3 columns, where the header has 2"),
        ("input,output\na,b\na\n", 3, "1 column, where the header has 2"),
        ("id,input,output,note\n1,a,b,c\na,b,c\n", 3, "3 columns, where the header has 4"),
        ('input,output\na,b\n"a,b\nc,d\n', 3, "quote"),
        ("input,Input,output\na,b,c\n", 1, "cannot tell"),
        ("source,target,question,answer\na,b,c,d\n", 1, "cannot tell"),
        ("a,b\n" * 5 + "input,output\na,b\n", 6, "examples come before it"),
        ("x\ty\ny\tx\n", 1, "a header or an example"),
        ("a\tb\nc\td\ne\n", 3, "1 column"),
        ("a\na\tb\nb\ta\n", 1, "1 column"),
        ("a,b;c\nd,e;f\n", 1, "commas or at semicolons"),
        ("0\ta\tb\n1\tc\td\n", 1, "among 3 columns"),
        ("a,b,c\nd,e,f\n", 1, "among 3 columns"),
        ("a\tb\tc d\n", 1, "among 3 columns"),
        ("a\tb\tc\td\n", 1, "among 4 columns"),
        (RECORD + '{"input": "a", "output": "b"\n' + RECORD, 3, "not valid JSON"),
        ("{'input': 'a', 'output': 'b'}\n", 1, "double quotes"),
        (RECORD + '{"input": "a"}\n', 3, "cannot tell"),
        (RECORD + '{"input": "a", "input": "c", "output": "b"}\n', 3, "cannot tell"),
        (RECORD + '{"source": "a", "target": "b"}\n', 3, "keys differ"),
        (RECORD + '{"input": "a", "output": null}\n', 3, "output is null"),
        (RECORD + '{"input": NaN, "output": "b"}\n', 3, "input is null"),
        (RECORD + '{"input": {"a": "b"}, "output": "b"}\n', 3, "flat list"),
        (RECORD + '{"input": ["New York"], "output": "b"}\n', 3, "not one token"),
        (RECORD + '{"input": "\\ud800", "output": "b"}\n', 3, "U+D800"),
        ("My data\n" + RECORD, 1, "not valid JSON"),
        (RECORD + "7\n", 3, "expected a record"),
        pytest.param(RECORD + "[" * 100_000, 3, "nested too deeply", id="deep"),
        ("[\n" + RECORD, 2, "ends before"),
    ],
)
def test_a_fault_is_placed(read, content, line, cause):
    with pytest.raises(InputError) as raised:
        read(content)
    message = str(raised.value)
    assert f"data.txt, line {line}: " in message and cause in message
    assert message.isprintable()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "has no examples"),
        ("\ufeff\n \n", "has no examples"),
        ("input,output\n", "has no examples"),
        (gzip.compress(MARKED.encode(), mtime=0), "gzip"),
        (b"PK\x03\x04\x14\x00", "workbook"),
    ],
)
def test_a_file_without_examples(read, content, cause):
    with pytest.raises(InputError, match=rf"data\.txt .*{cause}"):
        read(content)


def test_paths_that_are_not_files(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in [("missing", "No such file"), (".", "a directory"), ("pipe", "not an ordinary file")]:
        with pytest.raises(InputError, match=cause):
            FilesTask.read(tmp_path / name, test_share=0.5)


def test_the_size_limit(tmp_path):
    (tmp_path / "big").touch()
    os.truncate(tmp_path / "big", MAX_FILE_MB * 10**6 + 1)
    with pytest.raises(InputError, match=f"limit of {MAX_FILE_MB} MB"):
        FilesTask.read(tmp_path / "big", test_share=0.5)


def test_the_length_limit_is_exact(read):
    longest = "IN: a OUT:" + " b" * (MAX_EXAMPLE_TOKENS - 1)
    assert len(read(longest).pairs[0][1]) == MAX_EXAMPLE_TOKENS - 1
    for extra in (1, 10_000):
        with pytest.raises(InputError, match=r"line 1: .* limit of 2,048 tokens"):
            read(longest + " b" * extra)


def test_the_vocabulary_limit_is_exact(read):
    full = "".join(
        f"IN: {' '.join(map(str, range(start, start + 1000)))} OUT: 0\n"
        for start in range(0, MAX_VOCABULARY, 1000)
    )
    assert len(read(full).pairs) == 50
    with pytest.raises(InputError, match=r"line 51: .* limit of 50,000"):
        read(full + "IN: new OUT: 0\n")
