import hashlib

import pytest

from cwcc.tasks.formats.marked_lines import marked_line
from cwcc.tasks.scan import Scan, commands
from cwcc.tasks.sequences import as_words


def sha256(pairs):
    return hashlib.sha256("".join(sorted(map(marked_line, pairs))).encode()).hexdigest()


def test_the_commands_and_the_jump_split_have_the_hashes_of_the_published_files_sorted():
    data = Scan().build()
    assert sha256(commands()) == "6be4b39bc8bf3a20be810b6991250d0493e608560609db6765dd679e1ed1c98e"
    train, test = (sha256(as_words(data, examples)) for examples in (data.train, data.test))
    assert train == "0683daacfdce23cf8ed6f5077feda21785e93ac82e0d11363a9280b7b0c6561e"
    assert test == "522454c6280eab957dfc4ea9579ef1d780a716ac34df09619970e1d98822d7e2"


@pytest.mark.parametrize(
    ("split", "sizes"), [("add_prim_turn_left", (21_890, 1_208, 49)), ("length", (16_990, 3_920, 23))]
)
def test_the_other_splits_have_the_published_counts(split, sizes):
    data = Scan(split).build()
    assert (len(data.train), len(data.test), data.train.answer_lengths.max()) == sizes
