"""Layouts of real data sets. Each is refused with the option that settles it, and read with that option."""

import pytest

from cwcc.errors import InputError

IN_DOUBT = {
    "operands x and y": ("x,y,label\n1,2,3\n", {"input": ["x", "y"], "output": "label"}, "1 2", "3"),
    "x, y and z": ("x,y,z\n1,2,3\n", {"input": ["x", "y"], "output": "z"}, "1 2", "3"),
    "unknown names": ("a,b,label\n1,2,3\n", {"input": ["b", "a"], "output": "LABEL"}, "2 1", "3"),
    "a header, by number": ("a,b,c\n1,2,3\n", {"input": ["1", "2"], "output": "3"}, "1 2", "3"),
    "a name above numbers": ("expr,value\n1 + 2,3\n", {"input": "expr", "output": "value"}, "1 + 2", "3"),
    "one usual name": ("input,french\na,c\n", {"input": 1, "output": "french"}, "a", "c"),
    "two unknown names": (
        "en\tfr\na b\tc\nb a\tc\na\tc\n",
        {"input": "en", "output": "fr"},
        "a b",
        "c",
    ),
    "pandas' names": (",0,1\n0,a b,c\n", {"input": 2, "output": 3}, "a b", "c"),
    "an index": ("0\ta b\tI_A\n1\tb\tI_B\n", {"input": 2, "output": 3}, "a b", "I_A"),
    "a second input": ("input,input2,output\na,b,c\n", {"input": [1, 2], "output": 3}, "a b", "c"),
    "a judged answer": ("question,answer,label\na,b,1\n", {"input": [1, 2], "output": 3}, "a b", "1"),
    "the label first": (
        "1\ta b\n1\tb a\n1\ta a\n0\tb\n0\ta\n",
        {"input": 2, "output": 1},
        "a b",
        "1",
    ),
    "a column that decides": (
        "input,mode,output\na b,1,a\na b,2,b\na b,3,c\n",
        {"input": ["input", "mode"], "output": "output"},
        "a b 1",
        "a",
    ),
    "lookup tables": (
        "001 t1 t2 .\t001 110 011\t0 1 2\n",
        {"input": 1, "output": 2},
        "001 t1 t2 .",
        "001 110 011",
    ),
    "triples": ("e_1\tr_2\te_7\ne_7\tr_2\te_1\n", {"input": [1, 2], "output": 3}, "e_1 r_2", "e_7"),
    "entailment": (
        "a dog ran .\tit moved .\tentailment\n",
        {"input": [1, 2], "output": 3},
        "a dog ran . it moved .",
        "entailment",
    ),
    "CFQ": (
        '{"question": "who made M0", "query": "SELECT M0"}\n',
        {"input": "question", "output": "query"},
        "who made M0",
        "SELECT M0",
    ),
    "an instruction": (
        '[{"instruction": "copy", "input": "", "output": "a"}]',
        {"input": ["instruction", "input"], "output": "output"},
        "copy",
        "a",
    ),
    "nested keys": ('{"pair": {"en": "a", "fr": "b"}}', {"input": "pair.en", "output": "pair.fr"}, "a", "b"),
    "lists of numbers": ("[[1, 2, 3], [2, 2, 4]]", {"input": [1, 2], "output": 3}, "1 2", "3"),
    "equations": ("1 + 2 = 3\n", {"separator": "="}, "1 + 2", "3"),
    "equations with commas": ("1,2=3\n2,2=4\n", {"separator": "="}, "1,2", "3"),
    "calls": ("f(a,b) : c\ng(b,a) : d\n", {"separator": " : "}, "f(a,b)", "c"),
    "a spaced comma": ("swap A1 B2 , C3\n", {"separator": ","}, "swap A1 B2", "C3"),
    "spaces": ("1  2 3\n2 2 4\n", {"separator": " ", "input": [1, 2], "output": 3}, "1 2", "3"),
    "commas or semicolons": ("a,b;c\nb,a;c\n", {"separator": ";"}, "a,b", "c"),
    "Markdown": ("| a | b |\n|---|---|\n| c | d |\n", {"input": "a", "output": "b"}, "c", "d"),
}


@pytest.mark.parametrize("layout", IN_DOUBT)
def test_an_option_settles_the_doubt(read, layout):
    text, options, prompt, answer = IN_DOUBT[layout]
    name = "data.json" if text.startswith("[") else "data.txt"
    with pytest.raises(
        InputError, match=r"task\.separator" if "separator" in options else r"task\.(input|sep)"
    ):
        read(text, name)
    assert read(text, name, **options).pairs[0] == (tuple(prompt.split()), tuple(answer.split()))


@pytest.mark.parametrize(
    "text",
    [
        "id,x,y\n7,a b,c\n",
        "a b,c\nsolve x + 1,x = 1\n",
        "question,answer,source,length\na b,c,web,2\n",
        '{"idx": 0, "sentence": "a b", "label": "c", "depth": 2}',
        "a b\tc\tprimitive\nb a\tc d\tobj_to_subj\n",
    ],
)
def test_no_option_is_needed_where_there_is_no_doubt(read, text):
    assert read(text).pairs[0] == (("a", "b"), ("c",))


def test_a_gap_in_joined_columns_gets_a_warning(read):
    [warning] = read("a,b,c\n1,2,3\n,2,2\n", input=["a", "b"], output="c").warnings()
    assert "line 3: one of the joined columns is empty" in warning


@pytest.mark.parametrize(
    ("tokens", "prompt", "expected"),
    [
        ("<[^>]+>", "<e_1><r_2>", "<e_1> <r_2>"),
        (r"<(\w)_(\d)>", "<e_1> <r_2>", "<e_1> <r_2>"),
        (r"\d*|\S", "12+3", "12 + 3"),
        ("characters", "12 + e\u0301", "1 2 + é"),
    ],
)
def test_tokens(read, tokens, prompt, expected):
    words = tuple(expected.split())
    assert read(f"IN: {prompt} OUT: {prompt}", tokens=tokens).pairs == [(words, words)]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a,b\n", {"input": 1}, "give both"),
        ("a,b\n", {"input": 0, "output": 1}, "task.input must be at least 1"),
        ("a,b\n", {"input": [], "output": 1}, "task.input must be"),
        ("a,b\n", {"input": 1, "output": 3}, "2 columns, but .* asks for 3"),
        ("a,b\n", {"input": 1, "output": 1}, "the same column"),
        ("input,output\na,b\n", {"input": "in", "output": "output"}, "no header has them all"),
        ("a,a,b\n1,2,3\n", {"input": "a", "output": "b"}, "more than one"),
        ("IN: a OUT: b\n", {"input": 1, "output": 2}, "leave out task.input"),
        ('{"input": "a", "output": "b"}', {"input": 1, "output": 2}, "as names"),
        ('{"input": "a", "output": "b"}', {"input": "a", "output": "output"}, "none among 'input', 'output'"),
        ('{"input": "a", "output": "b"}', {"separator": ":"}, "task.separator does not apply"),
        ('{"input": ["a", "b"], "output": ["A", "B"]}', {}, "whole columns"),
        ("a\tb\n", {"separator": "="}, "1 column"),
        ("a\tb\n", {"separator": ""}, "task.separator must be"),
        ("1 = 1\n2 = 2\n3 = 3 = 3\n", {"separator": "="}, "line 3: 3 columns"),
        ("1+2\t3\n", {"tokens": r"\d+"}, r"does not match the start of '\+2'"),
        ("a b\tc\n", {"tokens": ".+"}, "holds no space"),
        ("a\tb\n", {"tokens": "("}, "task.tokens must be"),
        ("a\t" + "b" * 3000, {"tokens": "characters"}, "limit of 2,048 tokens"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_option_is_honoured_or_refused(read, text, options, cause):
    with pytest.raises(InputError, match=cause):
        read(text, "data.json" if text.startswith("{") else "data.txt", **options)
