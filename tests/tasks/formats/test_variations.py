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
    "csv": table(HEADED),
    "csv, no header": table(EXAMPLES),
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
    "tsv, joined": "IN:\tOUT:\n" + lines("{}\t{}".format),
    "cogs": lines("{}\t{}\tin_distribution".format),
    "cogs as csv": table([(*row, "primitive") for row in EXAMPLES]),
    "jsonl": lines(lambda a, b: dumps({"input": a, "output": b})),
    "jsonl, escaped": lines(lambda a, b: json.dumps({"meta": {"n": [1]}, "Target": b, "SOURCE": a})),
    "jsonl, pairs": lines(lambda a, b: dumps([a, b])),
    "jsonl, pairs of lists": lines(lambda a, b: dumps([a.split(), b.split()])),
    "json array": json.dumps([{"question": a, "answer": b} for a, b in EXAMPLES], indent=2),
    "json array of pairs": json.dumps(EXAMPLES, indent=2),
}
SAVED = {
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "CR": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n \n"),
    "no last newline": str.rstrip,
    "Markdown fence": "```text\n{}\n```\n".format,
    "Windows-1252": lambda text: text.encode("cp1252"),
    "no-break space": lambda text: text.replace("jump twice", "jump\xa0twice"),
    "zero-width": lambda text: text.replace("twice", "twice\u200b"),
    "NFD": lambda text: unicodedata.normalize("NFD", text),
}


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_under_any_extension_and_encoding(read, form):
    for name in ("a.csv", "a.tsv", "a.jsonl", "a"):
        assert read(FORMATS[form], name) == EXAMPLES, name
    for way, save in SAVED.items():
        assert read(save(FORMATS[form])) == EXAMPLES, way


@pytest.mark.parametrize(
    ("title", "form"),
    [
        ("My data\n\n", "marked"),
        ("# made by make.py\n", "marked"),
        ("My data\n", "csv"),
        ("My data, version 2\nExported on,2024-01-05\n", "csv"),
        ("jump,JUMP\n,\n", "csv"),
        ('"My" data\n', "semicolons"),
        ("My data\n", "cogs"),
    ],
)
def test_a_title_is_skipped(read, title, form):
    assert read(title + FORMATS[form]) == EXAMPLES


def test_joined_files_repeat_their_header_and_mark(read):
    assert read(FORMATS["csv"].encode("utf-8-sig") * 2) == EXAMPLES * 2


FIRST_EXAMPLES = {
    '" a\tb\nc\td "': '" a > b',
    "[ ( ) ]\t1\n{ }\t0": "[ ( ) ] > 1",
    '{"a": 1}\tone\n{"b": 2}\ttwo': '{"a": 1} > one',
    "f(a,x,y,b);z\nb;z": "f(a,x,y,b) > z",
    "IN: a,in,out,b\tOUT: c": "a,in,out,b > c",
    "IN: a\tb\nc\td": "IN: a > b",
    "跳 👩\u200d🔬\tЖЯД": "跳 👩\u200d🔬 > ЖЯД",
    '{"input": [1.0, 1e3, -0, true], "output": 0.10}': "1.0 1e3 -0 true > 0.10",
    'input,output\n"a\nb",c': "a b > c",
    "id,x,y\n7,a,c": "a > c",
    "a,c\nsolve x + 1,x = 1": "a > c",
    "question,answer,source,length\na,c,web,2": "a > c",
    "a\tc\tprimitive\nb a\tc d\tobj_to_subj": "a > c",
}


@pytest.mark.parametrize(("text", "first"), FIRST_EXAMPLES.items())
def test_tokens_that_look_like_syntax_and_columns_beyond_doubt(read, text, first):
    assert " > ".join(read(text)[0]) == first
