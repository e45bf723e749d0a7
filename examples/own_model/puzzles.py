"""A task of one's own: docs/how-to/own-model.md runs it."""

import random
from itertools import product

Pairs = list[tuple[str, str]]


def reverse(letters: str, length: int, seed: int) -> tuple[Pairs, Pairs]:
    """Every word of this length and its mirror image, as ("a b c", "c b a"). Half are held out."""
    pairs = [(" ".join(word), " ".join(reversed(word))) for word in product(letters, repeat=length)]
    random.Random(seed).shuffle(pairs)
    return pairs[::2], pairs[1::2]
