"""Text comes back exactly, however short or full of symbols it is, or its encoding is refused as unclear."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cwcc.errors import InputError
from cwcc.tasks.encoding import decode


@settings(max_examples=50)
@given(st.text("a1 ,\t\n?*%#éß×Ж跳→👩\u0301\x85", max_size=30))
@example("? * ?\t# %\n")
@example("éé à\t→ ∘\n")
@example("# coding: cp1252\né")
def test_unicode_comes_back(text):
    assert decode(text.encode(), "a")[0] == text
    for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        assert decode(f"\ufeff{text}".encode(encoding), "a")[0] == text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "það er gott,that is good\n"),
        ("cp1252", "größe,size\nação,action\n“3 × 4” – 5 €,¿qué?\n"),
        (
            "shift_jis",
            "今日は天気がいいです,fine\n私は毎朝コーヒーを飲みます,coffee\n駅はどこですか,station\n",
        ),
        ("cp1254", "Öğretmen öğrencilere yeni bir kitap verdi,book\nKapıyı açtı,door\n"),  # noqa: RUF001
        ("cp1250", "Djeca se igraju u vrtu,garden\nSutra ću rano ići na posao,work\n"),
        ("cp1252", "jump twice,JUMP JUMP\nMüller’s,x\n"),
        ("cp1252", "3 × 4,12\n12 ÷ 4,3\n"),
        ("cp1251", "кот,cat\nдом,house\n"),  # noqa: RUF001
        ("gbk", "今天天气很好,fine\n我每天早上喝咖啡,coffee\n她正在看一本书,book\n"),
        ("cp1251", "сегодня хорошая погода,fine\nя пью кофе каждое утро,coffee\nона читает книгу,book\n"),  # noqa: RUF001
    ],
)
def test_other_encodings_come_back(encoding, text):
    assert decode((text * 30).encode(encoding), "a")[0] == text * 30


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("input,output\n猫,cat\n犬,dog\n".encode("shift_jis"), "line 2"),
        ("input,output\n猫,cat\n狗,dog\n".encode("gbk"), "line 3"),
        ("input,output\nkedi,cat\nağaç,tree\n".encode("cp1254"), "line 3"),
        ("input,output\ncafé,coffee\nthé,tea".encode() + b"\xa0\n", "line 3: byte 0xA0"),
        ("книга,book\n".encode() * 99 + b"\xe9", "line 100: byte 0xE9"),
        ("thé,tea\n".encode() + "café,coffee\n".encode("cp1252") * 9, "line 2: byte 0xE9"),
        ("żółw,turtle\nłąka,meadow\n".encode("cp1250"), "line 1"),
        (b"a\0b", "not text"),
        ("é\tb\n".encode("utf-16-le"), "not text"),
        ("a\tb\n".encode("utf-16")[:-1], "not text"),
    ],
)
def test_other_bytes_are_refused(content, cause):
    with pytest.raises(InputError, match=rf"a\.txt.*{cause}.* save it as UTF-8"):
        decode(content, "a.txt")
