"""Which two of a header's names, or of a JSON object's keys, hold the input and the output."""

import re
from collections.abc import Sequence

from cwcc.tasks.formats.example_file import ExampleFile, excerpt, excerpts

# Any input name goes with any output name. Where a file has more than one of either, a pair decides.
PAIRS = (
    ("input", "output"),
    ("input", "target"),
    ("source", "target"),
    ("src", "tgt"),
    ("src", "trg"),
    ("command", "action"),
    ("prompt", "completion"),
    ("prompt", "response"),
    ("question", "answer"),
    ("sentence", "logicalform"),
    ("utterance", "parse"),
    ("problem", "solution"),
    ("text", "label"),
    ("in", "out"),
    ("x", "y"),
)
INPUTS, OUTPUTS = (frozenset(names) for names in zip(*PAIRS, strict=True))
# Short enough to be an example's own tokens.
DOUBTFUL = frozenset({"x", "y"})
ADVICE = "name the two columns `input` and `output`"


def canonical(name: str) -> str:
    """`Input Text`, `inputs` and `INPUT:` are all `input`."""
    letters = re.sub(r"""[\s\u200b\ufeff_.:#'"-]+""", "", name[:100].casefold())
    return re.sub(r"(?<=...)(?:text|token|sequence|seq)?s?$", "", letters, count=1)


def choose_columns(names: Sequence[str], line: int, file: ExampleFile) -> tuple[int, int]:
    """The positions of the input and the output."""
    keys = [canonical(name) for name in names]
    found = [
        (i, j)
        for i, key in enumerate(keys)
        if key in INPUTS
        for j, other in enumerate(keys)
        if other in OUTPUTS
    ]
    for allowed in (PAIRS[:1], PAIRS):
        if len(found) > 1:
            found = [(i, j) for i, j in found if (keys[i], keys[j]) in allowed] or found
    if len(found) != 1:
        listed = excerpts(names) or "no names"
        raise file.error(line, f"cannot tell the input and the output among {listed}; {ADVICE}")
    return found[0]


def describe_columns(names: Sequence[str], chosen: tuple[int, int]) -> str:
    prompt, answer = (excerpt(names[index].strip()) for index in chosen)
    others = [name.strip() or f"column {i + 1}" for i, name in enumerate(names) if i not in chosen]
    ignored = f"; ignoring {excerpts(others)}" if others else ""
    return f"input {prompt}, output {answer}{ignored}"
