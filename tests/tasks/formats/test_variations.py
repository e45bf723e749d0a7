"""However the same examples are saved, they read the same."""

import csv
import io
import json
import unicodedata

import pytest

EXAMPLES = [
    ("jump twice", "JUMP JUMP"),
    ("007 NA", "1.0 null"),
    ("café , jump", "f ( a , x , y , b ) ; g"),
    ('say " jump', "JUMP é"),
    ("jump", "JUMP"),
    ("#1 twice", "1e3 1e3"),
]
PAIRS = [(tuple(prompt.split()), tuple(answer.split())) for prompt, answer in EXAMPLES]


def table(rows, **options):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def lines(form):
    return "".join(form(prompt, answer) + "\n" for prompt, answer in EXAMPLES)


def dumps(value):
    return json.dumps(value, ensure_ascii=False)


HEADED = [("input", "output"), *EXAMPLES]
FORMATS = {
    "marked": lines("IN: {} OUT: {}".format),
    "marked by hand": lines("in:{}   out:{} ".format),
    "marked with a tab": lines("IN: {}\tOUT: {}".format),
    "csv": table(HEADED),
    "csv, no header": table(EXAMPLES),
    "csv, all quoted": table(HEADED, quoting=csv.QUOTE_ALL),
    "csv, spaced": table(HEADED).replace("input,", "input, ").replace("NA,", "NA , ").replace('",', '", '),
    "csv, padded": table([("", *row, "", "") for row in [*HEADED, ("", "")]]),
    "csv, no header, padded": table([("", *row, "") for row in EXAMPLES]),
    "csv, swapped": table([row[::-1] for row in [("Source Text", "TARGET"), *EXAMPLES]]),
    "csv, pandas index": table([("", "commands", "actions"), *((i, *row) for i, row in enumerate(EXAMPLES))]),
    "csv, extra columns": table(
        [("id", "Input", "source", "Output"), *((7, a, "web", b) for a, b in EXAMPLES)]
    ),
    "semicolons": table(HEADED, delimiter=";"),
    "semicolons, no header": table(EXAMPLES, delimiter=";"),
    "semicolons, declared": "sep=;\n" + table(EXAMPLES, delimiter=";"),
    "tsv, quoted": table(HEADED, delimiter="\t"),
    "tsv, joined": "IN:\tOUT:\n" + lines("{}\t{}".format),
    "cogs": lines("{}\t{}\tin_distribution".format),
    "cogs as csv": table([(*row, "primitive") for row in EXAMPLES]),
    "jsonl": lines(lambda a, b: dumps({"input": a, "output": b})),
    "jsonl, escaped": lines(lambda a, b: json.dumps({"meta": {"n": [1]}, "Target": b, "SOURCE": a})),
    "jsonl, token lists": lines(lambda a, b: dumps({"src": a.split(), "tgt": b.split()})),
    "jsonl, pairs": lines(lambda a, b: dumps([a, b])),
    "jsonl, pairs of lists": lines(lambda a, b: dumps([a.split(), b.split()])),
    "json array": json.dumps([{"question": a, "answer": b} for a, b in EXAMPLES], indent=2),
    "json array of pairs": json.dumps(EXAMPLES, indent=2),
}
SAVED = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n \n"),
    "no last newline": str.rstrip,
    "Markdown fence": "```text\n{}\n```\n".format,
}
GUESSED = {
    "Windows-1252": lambda text: text.encode("cp1252"),
    "no-break space": lambda text: text.replace("jump twice", "jump\xa0twice"),
    "zero-width": lambda text: text.replace("twice", "twice\u200b"),
    "NFC": lambda text: unicodedata.normalize("NFD", text),
}


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_under_any_extension_and_encoding(read, form):
    for name in ("a.txt", "a.csv", "a.tsv", "a.jsonl", "a"):
        file = read(FORMATS[form], name)
        assert (file.pairs, file.warnings()) == (PAIRS, []), name
    for way, save in SAVED.items():
        file = read(save(FORMATS[form]))
        assert (file.pairs, file.warnings()) == (PAIRS, []), way


@pytest.mark.parametrize("form", ["marked", "csv", "cogs", "jsonl"])
@pytest.mark.parametrize("guess", GUESSED)
def test_a_guess_gives_the_clean_result_and_says_so(read, form, guess):
    file = read(GUESSED[guess](FORMATS[form]))
    assert file.pairs == PAIRS
    [warning] = file.warnings()
    assert guess in warning and "data.txt, line " in warning


@pytest.mark.parametrize(
    ("title", "form"),
    [
        ("My data\n\n", "marked"),
        ("# made by make.py\n", "marked"),
        ("My data\n", "csv"),
        ("My data, version 2\nExported,today\n,\n", "csv"),
        ('"My" data\n', "semicolons"),
        ("My data\t\n", "tsv, quoted"),
        ("My data\n", "cogs"),
    ],
)
def test_a_title_is_skipped_aloud(read, title, form):
    file = read(title + FORMATS[form])
    assert file.pairs == PAIRS
    assert file.lines[-1] == (title + FORMATS[form]).count("\n")
    [warning] = file.warnings()
    assert "line 1" in warning and "skipped" in warning


def test_joined_files_repeat_their_header_and_mark(read):
    file = read(FORMATS["csv"].encode("utf-8-sig") * 2)
    assert file.pairs == PAIRS * 2
    assert "line 8: skipped a repeat of the header" in file.warnings()[0]


def test_json_numbers_stay_as_written(read):
    file = read('{"input": [1.0, 1, 1e3, -0, 0.10, true], "output": 12345678901234567890.50}')
    assert file.pairs == [(("1.0", "1", "1e3", "-0", "0.10", "true"), ("12345678901234567890.50",))]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ('" a\tb\nc\td "\n', ('" a', "b")),
        ("[ ( ) ]\t1\n{ }\t0\n", ("[ ( ) ]", "1")),
        ('{"a": 1}\tone\n{"b": 2}\ttwo\n', ('{"a": 1}', "one")),
        ("f(a,x,y,b);z\nb;z\n", ("f(a,x,y,b)", "z")),
        ("IN: a,in,out,b OUT: c\n", ("a,in,out,b", "c")),
        ("IN: out: a OUT: [IN:GET b ]\n", ("out: a", "[IN:GET b ]")),
        ("IN: \\OUT: \\n OUT: \\\\IN:\n", ("OUT: \\n", "\\IN:")),
        ("IN: a\tb\nc\td\n", ("IN: a", "b")),
        ("x,y\na,b\n", ("a", "b")),
        ("跳 👩\u200d🔬\tЖЯД\n", ("跳 👩\u200d🔬", "ЖЯД")),
    ],
)
def test_tokens_that_look_like_syntax(read, text, first):
    assert tuple(" ".join(words) for words in read(text).pairs[0]) == first


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("0,1\n1,0\n0,0\n", "line 1: read '0', '1' as an example"),
        ('input,output\n"a,b\nc",d\n', "line 2: a quoted cell goes on over several lines"),
        ('a\tb\n" a "\tb\n', "line 2: dropped the quotes"),
        ("input,output\n\"['a', 'b']\",c\n", "line 2: a cell looks like a printed list"),
    ],
)
def test_doubts_are_voiced(read, text, warning):
    [found] = read(text).warnings()
    assert warning in found
