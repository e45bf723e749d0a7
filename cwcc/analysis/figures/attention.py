"""Where each attention head of a run's model looks, on chosen examples."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.figures import canvas
from cwcc.analysis.labels import listed, printable
from cwcc.analysis.models import load_dataset, load_model
from cwcc.analysis.selection import Directory
from cwcc.analysis.style import styled
from cwcc.errors import InputError, whole
from cwcc.tasks import Dataset

# A test example's number, or an input as its tokens: in one string with spaces between, or in a list.
Example = int | str | Sequence[str]


def _encode(dataset: Dataset, example: Example) -> tuple[list[int], list[int]]:
    """The example's input and answer as token ids. An input given as text has no answer."""
    if not isinstance(example, str | Iterable):
        return dataset.test.pair(
            whole("examples: a test example's number", example, most=len(dataset.test) - 1)
        )
    words = example.split() if isinstance(example, str) else list(example)
    for word in words:
        if word not in dataset.vocabulary:
            raise InputError(f"the run has no token {word!r}; its tokens are {listed(dataset.vocabulary)}")
    separator = dataset.test.pair(0)[0][-1:] if dataset.sequences else []
    most = dataset.positions - len(separator)
    if not 1 <= len(words) <= most:
        raise InputError(f"an example needs 1 to {most} tokens for this run, not {len(words)}")
    return [*map(dataset.vocabulary.index, words), *separator], []


def _look(model: Any, dataset: Dataset, example: Example) -> tuple[np.ndarray, list[str], str]:
    """The patterns [layer, head, query, key], the tokens read, and what is predicted after the input."""
    import torch

    prompt, answer = _encode(dataset, example)
    read, words = prompt + answer[:-1], list(map(printable, dataset.vocabulary))
    tokens, prompts = torch.tensor([read]), torch.tensor([len(prompt)])
    with torch.no_grad():
        patterns = model.attention(tokens, prompts)[:, 0].numpy()
        guess = model(tokens, prompts=prompts)[0, len(prompt) - 1].argmax()
    right = f", right is {words[answer[0]]}" if answer else ""
    return patterns, [words[token] for token in read], f"predicts {words[guess]}{right}"


@styled()
def attention_patterns(
    directory: Directory,
    run_id: str | Mapping[str, str],
    examples: Example | Iterable[Example] = 0,
    step: int | None = None,
) -> Figure:
    """Draw the attention of every head, with a column for each head and a row for each example.

    Args:
        directory: The outputs directory.
        run_id: A run's id or its first digits. A dict from labels to ids sets several runs side by side.
        examples: One example or a list. Each is the number of a test example, or an input such as "3 a1 a2".
        step: The step at which to look. By default it is the run's last.

    Returns:
        The matplotlib figure. In each panel, a row shows how one token divides its attention.
    """
    examples = list(examples) if pd.api.types.is_list_like(examples) else [examples]  # type: ignore
    runs = run_id if isinstance(run_id, Mapping) else {f"run {run_id!s:.8}": run_id}
    if not examples or not runs:
        raise InputError("attention_patterns needs at least one run_id and one of examples")
    looks = []
    for label, each in runs.items():
        model, dataset = load_model(directory, each, step), load_dataset(directory, each)
        name = f"{printable(label)}\n{'last step' if step is None else f'step {step:,}'}"
        looks += [(name, *_look(model, dataset, example)) for example in examples]
    columns = max(patterns[..., 0, 0].size for _, patterns, _, _ in looks)
    inches = np.clip(0.25 * max(len(words) for _, _, words, _ in looks) + 0.6, 1.5, 5)
    axes = canvas.make_axes(None, len(looks) * columns, (inches, inches), columns)
    for row, (name, patterns, words, prediction) in zip(
        np.array(axes).reshape(-1, columns), looks, strict=True
    ):
        row[0].set_ylabel(
            canvas.literal(f"{name}\n{prediction}"), size=8.5, rotation=0, ha="right", va="center"
        )
        for ax, (layer, head) in zip(row, np.ndindex(patterns.shape[:2]), strict=False):
            canvas.draw_matrix(ax, patterns[layer, head], words)
            ax.set_title(f"layer {layer + 1}, head {head + 1}", size=8.5)
    ax.figure.colorbar(ax.images[0], ax=axes, label="Attention of the row's token")
    return ax.figure
