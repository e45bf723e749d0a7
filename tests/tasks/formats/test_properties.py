"""Whatever the standard library writes reads back, and no content gets past InputError."""

import csv
import io
import json
import unicodedata
from itertools import chain

from hypothesis import given, settings
from hypothesis import strategies as st

from cwcc.errors import InputError
from cwcc.tasks.formats.marked_lines import marked_line

quick = settings(derandomize=True, database=None, deadline=None, max_examples=50)

MARKERS = r'"" IN: OUT: \OUT: out: in out x y 007 sep= ```'
SYNTAX = [*",;|\"'\\#[]{}:", *MARKERS.split()]
words = st.lists(st.sampled_from([*SYNTAX, *"abé跳"]), min_size=1, max_size=3).map("".join)
sentences = st.lists(words, min_size=1, max_size=4).map(" ".join)
examples = st.lists(st.tuples(sentences, sentences), min_size=1, max_size=4)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])


def marked(pairs):
    return "".join(marked_line(map(str.split, pair)) for pair in pairs)


@quick
@given(examples, encodings)
def test_marked_lines_read_back(read, pairs, encoding):
    assert read(marked(pairs).encode(encoding)) == pairs


@quick
@given(examples, encodings, st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_tables_read_back(read, pairs, encoding, delimiter, quoting):
    text = io.StringIO()
    rows = [("input", "output"), *pairs]
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(rows)
    assert read(text.getvalue().encode(encoding)) == pairs


@quick
@given(examples, st.booleans(), st.booleans())
def test_json_reads_back(read, pairs, as_lists, as_array):
    cell = str.split if as_lists else str
    records = [{"input": cell(prompt), "output": cell(answer)} for prompt, answer in pairs]
    text = json.dumps(records, indent=1) if as_array else "\n".join(map(json.dumps, records))
    assert read(text) == pairs


FRAGMENTS = [*SYNTAX, *" \t\n\r\xa0\u0301\ufeff\x1a", "\n", "\t", "a", "input", "output", '{"input":', "null"]


@settings(quick, max_examples=300)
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
    for text in chain(*pairs):
        assert unicodedata.is_normalized("NFC", text)
    assert read(marked(pairs)) == pairs
