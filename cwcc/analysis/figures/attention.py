"""Where each attention head of a run's model looks, on chosen examples."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from cwcc.analysis.figures import canvas
from cwcc.analysis.figures.canvas import literal
from cwcc.analysis.labels import listed, printable
from cwcc.analysis.models import find_run, load_model
from cwcc.analysis.selection import Directory
from cwcc.analysis.style import styled
from cwcc.errors import InputError, whole
from cwcc.tasks import Dataset

if TYPE_CHECKING:
    from cwcc.engines.torch.model import Transformer

# A test example's number, or an input as its tokens: in one string with spaces between, or in a list.
Example = int | str | Sequence[str]


def _encode(dataset: Dataset, example: Example) -> tuple[list[int], list[int]]:
    """The example's input and answer as token ids. An input given as text has no answer."""
    if isinstance(example, int | Integral):
        return dataset.test.pair(whole("a test example's number", example, most=len(dataset.test) - 1))
    words = example.split() if isinstance(example, str) else list(example)
    if unknown := [word for word in words if word not in dataset.vocabulary]:
        raise InputError(f"the run has no token {unknown[0]!r}; its tokens are {listed(dataset.vocabulary)}")
    separator = dataset.test.pair(0)[0][-1:] if dataset.sequences else []
    most = dataset.positions - len(separator)
    if not 1 <= len(words) <= most:
        raise InputError(f"an example needs 1 to {most} tokens for this run, not {len(words)}")
    return [*map(dataset.vocabulary.index, words), *separator], []


def _look(model: "Transformer", dataset: Dataset, example: Example) -> tuple[np.ndarray, list[str], str]:
    """The patterns [layer, head, query, key], the tokens read, and what is predicted after the input."""
    import torch

    prompt, answer = _encode(dataset, example)
    tokens, prompts = torch.tensor([prompt + answer[:-1]]), torch.tensor([len(prompt)])
    with torch.no_grad():
        patterns = model.attention(tokens, prompts)[:, 0].numpy()
        guess = int(model(tokens, prompts=prompts)[0, len(prompt) - 1].argmax())
    words = [literal(printable(dataset.vocabulary[token])) for token in [*tokens[0], guess, *answer[:1]]]
    read, (predicted, *right) = words[: tokens.shape[1]], words[tokens.shape[1] :]
    return patterns, read, f"predicts {predicted}" + "".join(f", right is {word}" for word in right)


def _draw(ax: Axes, pattern: np.ndarray, words: list[str]) -> AxesImage:
    shown = range(0, len(words), 1 + len(words) // 17)
    labels = [words[index] for index in shown]
    ax.set_xticks(shown, labels, size=8, rotation=90 * (len("".join(labels)) > 14))
    ax.set_yticks(shown, labels, size=8)
    ax.tick_params(length=0)
    ax.grid(False)
    ax.spines[:].set_visible(False)
    return ax.imshow(pattern, vmin=0, vmax=1)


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
    examples = [examples] if isinstance(examples, int | Integral | str) else list(examples)
    runs = {f"run {run_id[:8]}": run_id} if isinstance(run_id, str) else run_id
    if not examples or not runs:
        raise InputError("attention_patterns needs at least one run and one example")
    looks = {}
    for label, each in runs.items():
        store, run = find_run(directory, each)
        panels = run.spec.transformer.depth * run.spec.transformer.heads * len(examples)
        if panels > canvas.MOST_PANELS:
            raise InputError(f"the examples need {panels} panels, and the limit is {canvas.MOST_PANELS}")
        model, dataset = cast("Transformer", load_model(directory, each, step)), store.dataset(run.spec)
        name = f"{literal(printable(label))}\nstep {run.step if step is None else step:,}"
        looks[name] = [_look(model, dataset, example) for example in examples]
    rows = [(name, *looks[name][index]) for index in range(len(examples)) for name in looks]
    columns = max(patterns.shape[0] * patterns.shape[1] for _, patterns, _, _ in rows)
    with styled():
        inches = min(max(1.5, 0.22 * max(len(words) for _, _, words, _ in rows) + 0.6), 4)
        figure = canvas.new_figure((inches * columns + 2.4, inches * len(rows) + 0.4))
        for row, (name, patterns, words, prediction) in enumerate(rows):
            for column, (layer, head) in enumerate(np.ndindex(patterns.shape[:2])):
                ax = figure.add_subplot(len(rows), columns, row * columns + column + 1)
                image = _draw(ax, patterns[layer, head], words)
                ax.set_title(f"layer {layer + 1}, head {head + 1}", size=8.5)
                ax.set_ylabel(
                    f"{name}\n{prediction}" * (column == 0), size=8.5, rotation=0, ha="right", va="center"
                )
        figure.supxlabel("Each row's token attends to the tokens in the columns", size=9)
        figure.colorbar(image, ax=figure.axes, label="Attention", aspect=30)
    return figure
