"""Whatever the standard library writes reads back, and no content gets past InputError."""

import csv
import io
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from cwcc.errors import InputError
from cwcc.tasks.formats.marked_lines import marked_line

MARKERS = r'"" IN: OUT: \OUT: out: in out x y 007 sep= ```'
SYNTAX = [*",;|\"'\\#[]{}:", *MARKERS.split()]
words = st.lists(st.sampled_from([*SYNTAX, *"abé跳"]), min_size=1, max_size=3).map("".join)
sentences = st.lists(words, min_size=1, max_size=4).map(" ".join)
examples = st.lists(st.tuples(sentences, sentences), min_size=1, max_size=4)


def marked(pairs):
    return "".join(marked_line(map(str.split, pair)) for pair in pairs)


@given(examples, st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_every_format_reads_back(read, pairs, delimiter, quoting):
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter, quoting=quoting).writerows([("input", "output"), *pairs])
    records = [{"input": prompt, "output": answer.split()} for prompt, answer in pairs]
    for text in (marked(pairs), table.getvalue(), json.dumps(records), "\n".join(map(json.dumps, records))):
        assert read(text) == pairs


FRAGMENTS = [*SYNTAX, *" \t\n\r\xa0\u0301\ufeff\x1a", "\n", "\t", "a", "input", "output", '{"input":', "null"]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(FRAGMENTS), max_size=16).map("".join) | st.binary(max_size=12),
    st.sampled_from(["a.csv", "a.jsonl"]),
)
def test_any_content_is_read_cleanly_or_refused_in_one_line(read, content, name):
    try:
        pairs = read(content, name)
    except InputError as error:
        assert name in str(error) and str(error).isprintable()
        return
    assert read(marked(pairs)) == pairs
