"""What is broken, ambiguous or too large gets one line, with the file and the line or the cause."""

import os

import pytest

from cwcc.errors import InputError
from cwcc.tasks.files import FilesTask

MARKED = "IN: a OUT: b\n\n"
RECORD = '{"input": "a", "output": "b"}\n\n'
BAD_VALUES = "null", "NaN", '{"a": "b"}', '["New York"]', '"\\ud800"', '"a", "input": "c"'
FAULTS = {
    "no examples": ["", "\ufeff\n \n", "input,output"],
    "not text": [b"\x1f\x8b\x08\0", b"PK\x03\x04\x14\0"],
    "task.separator": ["just some words\nand more", "a,b;c\nd,e;f"],
    "task.input": ["input,Input,output\na,b,c", "source,target,question,answer\na,b,c,d", "a\tb\tc\td"],
    "JSON": ["[\n" + RECORD, "{'input': 'a'}", "My data\n" + RECORD, RECORD + "[" * 100_000],
    "line 1": ["a OUT: b\n" + MARKED, "x\ty\ny\tx", "0,1\n1,0", "word,mirror\na b,b a\na,a", "a\na\tb\nb\ta"],
    "line 2": [
        "up,down\nin,out\nhot,cold\nbig,small",
        "ask\treply\nquestion\tanswer\nhot\tcold",
        'input,output\n"a,b\nc",d',
        'a\tb\n" a "\tb',
        "input,output\n\"['a', 'b']\",c",
    ],
    "line 3": [
        *(MARKED + line for line in ("a b", "IN: OUT: b", "IN: \x1ba OUT: b", "IN: a OUT: b OUT: c")),
        *("input,output\na,b\n" + line for line in ("a,b,c", "a", '"a,b\nc,d')),
        "id,input,output,note\n1,a,b,c\na,b,c",
        "a\tb\nc\td\ne",
        "up,down\n\ninput,output\n\nhot,cold",
        *(RECORD + line for line in ('{"input": "a"', '{"source": "a", "target": "b"}', "7")),
        *(RECORD + '{"output": "b", "input": ' + value + "}" for value in BAD_VALUES),
    ],
    "line 6": ["A,b\n" * 5 + "input,output\na,b"],
}


@pytest.mark.parametrize("named", FAULTS)
def test_a_fault_is_named(read, named):
    for content in FAULTS[named]:
        with pytest.raises(InputError, match=f"data.txt.*{named}") as raised:
            pytest.fail(f"{content!r} was read as {read(content)}")
        assert str(raised.value).isprintable()


def test_paths_that_are_not_files_or_are_too_large(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "big").touch()
    os.truncate(tmp_path / "big", 128_000_001)
    for name in ("missing", ".", "pipe", "big"):
        with pytest.raises(InputError, match=r"No such file|ordinary file of at most 128 MB"):
            FilesTask.read(tmp_path / name, test_share=0.5)


def test_the_limits_of_length_and_vocabulary_are_exact(read):
    longest = "IN: a OUT:" + " b" * 2047
    full = "".join(f"IN: {' '.join(map(str, range(i, 50_000, 50)))} OUT: 0\n" for i in range(50))
    assert len(read(longest) + read(full)) == 51
    for content in (longest + " b", longest + " b" * 10_000, full + "IN: new OUT: 0\n"):
        with pytest.raises(InputError, match=r"line (1: .*2,048|51: .*50,000)"):
            read(content)
