"""Text comes back exactly from each documented encoding, however short or full of symbols it is."""

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from cwcc.errors import InputError
from cwcc.tasks.encoding import decode

quick = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def texts(codec):
    return st.text(st.characters(codec=codec, exclude_characters="\0\r\ufeff"), max_size=30)


@quick
@given(texts("utf-8") | texts("ascii"))
@example("? * ?\t# %\n")
@example("éé à\t→ ∘\n")
@example("# coding: cp1252\né")
def test_unicode_comes_back(text):
    assert decode(text.encode(), "a") == (text, "utf_8")
    for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        assert decode(f"\ufeff{text}".encode(encoding), "a")[0] == text


@quick
@given(texts("cp1252"))
@example("það er gott\tthat is good")
@example("það er gott\tthat is good\n")
def test_windows_1252_comes_back(text):
    content = f"a{text}".encode("cp1252")
    assume(content.decode(errors="ignore").encode() != content)  # or else it is valid UTF-8
    assert decode(content, "a") == (f"a{text}", "cp1252")


@pytest.mark.parametrize(
    "content", [b"a\0b", b"\x81\x8d", "é\tb\n".encode("utf-16-le"), "a\tb\n".encode("utf-16")[:-1]]
)
def test_other_bytes_are_refused(content):
    with pytest.raises(InputError, match=r"a\.txt is not text .* save it as UTF-8"):
        decode(content, "a.txt")
