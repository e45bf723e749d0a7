"""Layouts of real data sets. Each is refused with the option that settles it, and read with that option."""

import pytest

from cwcc.errors import InputError


def columns(input, output):
    return {"input": input, "output": output}


# Each has the input `a b` and the output `c`.
@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("x,y,label\na,b,c\n", columns(["x", "y"], "label")),
        ("x,y,z\na,b,c\n", columns(["x", "y"], "z")),
        ("p,q,label\nb,a,c\n", columns(["q", "p"], "LABEL")),
        ("p,q,r,n\na,b,c,1\n", columns(["1", "2"], "3")),
        ("input,french\na b,c\n", columns(1, "french")),
        ("en\tfr\na b\tc\nb a\tc\na\tc\n", columns("en", "fr")),
        (",0,1\n0,a b,c\n", columns(2, 3)),
        ("0\ta b\tc\n1\tb\tI_B\n", columns(2, 3)),
        ("input,input2,output\na,b,c\n", columns([1, 2], 3)),
        ("question,answer,label\na,b,c\n", columns([1, 2], 3)),
        ("c\ta b\nc\tb a\nc\ta a\n0\tb\n0\ta\n", columns(2, 1)),
        ("input,mode,output\na,b,c\na,c,b\na,a,a\n", columns(["input", "mode"], "output")),
        ("a b\tc\t0 1\n", columns(1, 2)),
        ("a\tb\tc\ne_7\tr_2\te_1\na\tc\tb\n", columns([1, 2], 3)),
        ("a b\tc\tentailment\na b\tc a\tentailment\n", columns(1, 2)),
        ('{"question": "a b", "query": "c"}\n', columns("question", "query")),
        ('[{"instruction": "a b", "input": "", "output": "c"}]', columns(["instruction", "input"], "output")),
        ('{"pair": {"en": "a b", "fr": "c"}}', columns("pair.en", "pair.fr")),
        ('[["a", "b", "c"], ["b", "a", "c"]]', columns([1, 2], 3)),
        ("| p | q |\n|---|---|\n| a b | c |\n", columns("p", "q")),
        ("a b = c\n", {"separator": "="}),
        ("a b=c\na,b=c\nb,a=c\n", {"separator": "="}),
        ("a b : c\nf(a,b) : c\ng(b,a) : d\n", {"separator": " : "}),
        ("a b , c\n", {"separator": ","}),
        ("a b ; c\nb,a;c\nb;c,c\n", {"separator": ";"}),
        ("a  b c\nb a c\n", {"separator": " "} | columns([1, 2], 3)),
    ],
)
def test_an_option_settles_the_doubt(read, text, options):
    with pytest.raises(InputError, match=r"task\.(input|separator)"):
        read(text)
    assert read(text, **options)[0] == ("a b", "c")


@pytest.mark.parametrize(
    ("tokens", "prompt", "expected"),
    [
        ("<[^>]+>", "<e_1><r_2>", "<e_1> <r_2>"),
        (r"<(\w)_(\d)>", "<e_1> <r_2>", "<e_1> <r_2>"),
        (r"\d*|\S", "12+3", "12 + 3"),
        ("characters", "12 + e\u0301", "1 2 + é"),
        (r"\w+|\S", "['a', 'b']", "[ ' a ' , ' b ' ]"),
    ],
)
def test_tokens(read, tokens, prompt, expected):
    assert read(f"IN: {prompt} OUT: {prompt}", tokens=tokens) == [(expected, expected)]


def test_joined_columns_and_dropped_spaces_that_make_no_two_inputs_alike(read):
    assert read("a,b,c\nx y,z,1\n,y,2\n", **columns(["a", "b"], "c")) == [("x y z", "1"), ("y", "2")]
    assert read("1+2\t3\n1 + 2\t3\n", tokens="characters") == [("1 + 2", "3")] * 2


@pytest.mark.parametrize(
    ("text", "options", "named"),
    [
        ("a,b\n", {"input": 1}, "task.output"),
        ("a,b\n", columns(0, 1), "task.input"),
        ("a,b\n", columns([], 1), "task.input"),
        ("a,b\n", columns(1, 3), "task.output"),
        ("a,b\n", columns(1, 1), "same column"),
        ("input,output\na,b\n", columns("in", "output"), "task.input"),
        ("a,a,b\n1,2,3\n", columns("a", "b"), "more than one"),
        ("a,b,c\nx y,z,1\nx,y z,2\n", columns(["a", "b"], "c"), "line 3: joining .* line 2"),
        ("a,b,c\nx,,1\n,x,2\n", columns("c", ["a", "b"]), "line 3: joining .* line 2"),
        ("12 3\t1\n1 23\t2\n", {"tokens": "characters"}, "line 2: joining .* line 1"),
        ('{"input": "a", "output": "b"}', columns("a", "output"), "task.input"),
        ('{"a": 1, "b": 2}\n{"b": 1, "a": 2}', columns(1, 2), "line 2"),
        ('{"input": "a", "output": "b"}', {"separator": ":"}, "task.separator"),
        ('{"input": ["a", "b"], "output": ["A", "B"]}', {}, "whole columns"),
        ("a\tb\n", {"separator": "="}, "1 column"),
        ("a\tb\n", {"separator": ""}, "task.separator"),
        ("1 = 1\n2 = 2\n3 = 3 = 3\n", {"separator": "="}, "line 3"),
        ("1+2\t3\n", {"tokens": r"\d+"}, "task.tokens"),
        ("a b\tc\n", {"tokens": ".+"}, "task.tokens"),
        ("a\tb\n", {"tokens": "("}, "task.tokens"),
        pytest.param("a\t" + "b" * 3000, {"tokens": "characters"}, "2,048", id="long"),
    ],
)
def test_an_option_is_honoured_or_refused(read, text, options, named):
    with pytest.raises(InputError, match=named):
        read(text, "data.json" if text.startswith("{") else "data.txt", **options)
