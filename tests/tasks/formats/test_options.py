"""Layouts of real data sets. Each is refused with the option that settles it, and read with that option."""

import pytest

from cwcc.errors import InputError


def columns(text):
    """`x y>z` stands for task.input=[x,y] task.output=[z]."""
    return dict(zip(["input", "output"], map(str.split, text.split(">")), strict=True))


# Each has the input `a b` and the output `c`, given these columns or this separator.
IN_DOUBT = {
    "x,y,label\na,b,c": "x y>label",
    "x,y,z\na,b,c": "x y>z",
    "p,q,label\nb,a,c": "q p>LABEL",
    "p,q,r,n\na,b,c,1": "1 2>3",
    "input,french\na b,c": "1>french",
    "en\tfr\na b\tc\nb a\tc\na\tc": "en>fr",
    ",0,1\n0,a b,c": "2>3",
    "0\ta b\tc\n1\tb\tI_B": "2>3",
    "input,input2,output\na,b,c": "1 2>3",
    "question,answer,label\na,b,c": "1 2>3",
    "c\ta b\nc\tb a\nc\ta a\n0\tb\n0\ta": "2>1",
    "input,mode,output\na,b,c\na,c,b\na,a,a": "input mode>output",
    "a b\tc\t0 1": "1>2",
    "a b\tc\tentailment\na b\tc a\tentailment": "1>2",
    '{"question": "a b", "query": "c"}': "question>query",
    '[{"instruction": "a b", "input": "", "output": "c"}]': "instruction input>output",
    '{"pair": {"en": "a b", "fr": "c"}}': "pair.en>pair.fr",
    '[["a", "b", "c"], ["b", "a", "c"]]': "1 2>3",
    "| p | q |\n|---|---|\n| a b | c |": "p>q",
    "a b=c\na,b=c\nb,a=c": "=",
    "a b : c\nf(a,b) : c\ng(b,a) : d": " : ",
    "a b , c": ",",
    "a b ; c\nb,a;c\nb;c,c": ";",
}


@pytest.mark.parametrize(("text", "option"), IN_DOUBT.items())
def test_an_option_settles_the_doubt(read, text, option):
    with pytest.raises(InputError, match=r"task\.(input|separator)"):
        read(text)
    assert read(text, **columns(option) if ">" in option else {"separator": option})[0] == ("a b", "c")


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


def test_joining_that_makes_no_two_inputs_alike(read):
    assert read("a,b,c\nx y,z,1\n,y,2", **columns("a b>c")) == [("x y z", "1"), ("y", "2")]
    assert read("1  2 3", separator=" ", **columns("1 2>3")) == [("1 2", "3")]
    assert read("1+2\t3\n1 + 2\t3", tokens="characters") == [("1 + 2", "3")] * 2


@pytest.mark.parametrize(
    ("text", "options", "named"),
    [
        *(
            ("a,a,b\n1,2,3", columns(each), "task.input")
            for each in ("0>1", ">1", "1>", "1>4", "1>1", "in>b", "a>b")
        ),
        ("a,b,c\nx y,z,1\nx,y z,2", columns("a b>c"), "line 3: joining .* line 2"),
        ("a,b,c\nx,,1\n,x,2", columns("c>a b"), "line 3: joining .* line 2"),
        ("12 3\t1\n1 23\t2", {"tokens": "characters"}, "line 2: joining .* line 1"),
        ('{"input": ["a", "b"], "output": ["A", "B"]}', {}, "whole columns"),
        *(("1 = 1\n2 = 2\n3 = 3 = 3", {"separator": each}, "separator") for each in ("", ":", "=")),
        *(("1+2 3\t3", {"tokens": each}, "task.tokens") for each in (r"\d+", ".+", "(")),
        pytest.param("a\t" + "b" * 3000, {"tokens": "characters"}, "2,048", id="long"),
    ],
)
def test_an_option_is_honoured_or_refused(read, text, options, named):
    with pytest.raises(InputError, match=named):
        read(text, "data.json", **options)
