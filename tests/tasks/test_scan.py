import hashlib

from cwcc.tasks.scan import Scan, commands
from cwcc.tasks.sequences import END, SEPARATOR, as_words

# SHA-256 of the lines of Lake and Baroni's files: stripped, sorted, each ending in a newline.
ALL_COMMANDS = "6be4b39bc8bf3a20be810b6991250d0493e608560609db6765dd679e1ed1c98e"
JUMP_TRAIN = "0683daacfdce23cf8ed6f5077feda21785e93ac82e0d11363a9280b7b0c6561e"
JUMP_TEST = "522454c6280eab957dfc4ea9579ef1d780a716ac34df09619970e1d98822d7e2"


def sha256(pairs):
    lines = sorted(f"IN: {' '.join(prompt)} OUT: {' '.join(answer)}\n" for prompt, answer in pairs)
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def test_the_grammar_gives_the_published_commands():
    assert len(commands()) == 20_910
    assert sha256(commands()) == ALL_COMMANDS


def test_the_jump_split_is_the_published_one():
    data = Scan().build()
    assert (len(data.train), len(data.test)) == (14_670, 7_706)
    assert sha256(as_words(data, data.train)) == JUMP_TRAIN
    assert sha256(as_words(data, data.test)) == JUMP_TEST
    assert len(data.vocabulary) == 13 + 6 + 2
    prompt, answer = ([data.vocabulary[token] for token in part] for part in data.train.pair(14_669))
    assert (prompt, answer) == (["jump", SEPARATOR], ["I_JUMP", END])


def test_the_turn_left_split_has_the_published_counts():
    data = Scan("add_prim_turn_left").build()
    assert (len(data.train), len(data.test)) == (21_890, 1_208)
    trained = [" ".join(prompt) for prompt, _ in as_words(data, data.train)]
    assert [command for command in trained if "turn left" in command] == ["turn left"] * 2_189


def test_the_length_split_has_the_published_counts():
    data = Scan("length").build()
    assert (len(data.train), len(data.test)) == (16_990, 3_920)
    assert data.train.answer_lengths.max() == 22 + 1 < data.test.answer_lengths.min()
