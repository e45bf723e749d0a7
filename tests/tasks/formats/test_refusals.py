"""What is broken, ambiguous or too large gets one line, with the file and the line."""

import os

import pytest

from cwcc.errors import InputError
from cwcc.tasks.files import FilesTask

MARKED = "IN: a OUT: b\n\n"
RECORD = '{"input": "a", "output": "b"}\n\n'
FAULTS_BY_LINE = {
    1: [
        "a OUT: b\n" + MARKED,
        "just some words\nand more\n",
        "input,Input,output\na,b,c\n",
        "source,target,question,answer\na,b,c,d\n",
        "x\ty\ny\tx\n",
        "0,1\n1,0\n0,0\n",
        "word,mirror\na b,b a\na,a\n",
        "a\na\tb\nb\ta\n",
        "a,b;c\nd,e;f\n",
        "0\ta\tb\n1\tc\td\n",
        "a,b,c\nd,e,f\n",
        "a\tb\tc d\n",
        "a\tb\tc\td\n",
        "{'input': 'a', 'output': 'b'}\n",
        "My data\n" + RECORD,
    ],
    2: [
        "up,down\nin,out\nhot,cold\nbig,small\n",
        "Up,Down\nin,out\nhot,cold\n",
        "ask\treply\nquestion\tanswer\nhot\tcold\n",
        'input,output\n"a,b\nc",d\n',
        'a\tb\n" a "\tb\n',
        "input,output\n\"['a', 'b']\",c\n",
        "[\n" + RECORD,
    ],
    3: [
        *(MARKED + line for line in ("IN: a", "a b", "IN: OUT: b", "IN: a OUT:", "IN: \x1ba OUT: b")),
        MARKED + "IN: a OUT: b OUT: c",
        MARKED + "IN: a IN: b OUT: c",
        *("input,output\na,b\n" + line for line in ("a,b,c", "a", '"a,b\nc,d')),
        "id,input,output,note\n1,a,b,c\na,b,c\n",
        "a\tb\nc\td\ne\n",
        "up,down\n\ninput,output\n\nhot,cold\n",
        *(RECORD + line for line in ('{"input": "a"', '{"input": "a"}', "7", "[" * 100_000)),
        RECORD + '{"source": "a", "target": "b"}',
        *(
            RECORD + '{"output": "b", "input": ' + value + "}"
            for value in ("null", "NaN", '{"a": "b"}', '["New York"]', '"\\ud800"', '"a", "input": "c"')
        ),
    ],
    6: ["A,b\n" * 5 + "input,output\na,b\n"],
}


@pytest.mark.parametrize("line", FAULTS_BY_LINE)
def test_a_fault_is_placed(read, line):
    for content in FAULTS_BY_LINE[line]:
        with pytest.raises(InputError, match=f"data.txt, line {line}: ") as raised:
            pytest.fail(f"{content!r} was read as {read(content)}")
        assert str(raised.value).isprintable()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no examples"),
        ("\ufeff\n \n", "no examples"),
        ("input,output\n", "no examples"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_a_file_without_examples(read, content, cause):
    with pytest.raises(InputError, match=rf"data\.txt .*{cause}"):
        read(content)


def test_paths_that_are_not_files_or_are_too_large(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "big").touch()
    os.truncate(tmp_path / "big", 128_000_001)
    for name, cause in {"missing": "No such file", ".": "directory", "pipe": "pipe", "big": "128 MB"}.items():
        with pytest.raises(InputError, match=cause):
            FilesTask.read(tmp_path / name, test_share=0.5)


def test_the_limits_of_length_and_vocabulary_are_exact(read):
    longest = "IN: a OUT:" + " b" * 2047
    full = "".join(f"IN: {' '.join(map(str, range(i, 50_000, 50)))} OUT: 0\n" for i in range(50))
    assert len(read(longest) + read(full)) == 51
    for content in (longest + " b", longest + " b" * 10_000, full + "IN: new OUT: 0\n"):
        with pytest.raises(InputError, match=r"line (1: .*2,048|51: .*50,000)"):
            read(content)
