"""A custom metric: the sharpness of the training loss, which is the top eigenvalue of its Hessian.

python -m cwcc.train +metrics.sharpness._target_=examples.sharpness.sharpness +metrics.sharpness.every=1000
"""

from collections import defaultdict

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse.linalg import LinearOperator, eigsh

from cwcc.tasks import Dataset


def training_loss(model: torch.nn.Module, dataset: Dataset, examples: int) -> torch.Tensor:
    """Return the mean loss of an answer token, on about `examples` evenly spaced training examples."""
    # Examples of one shape go through the model together.
    rows = defaultdict(list)
    for index in range(0, len(dataset.train), max(len(dataset.train) // examples, 1)):
        prompt, answer = dataset.train.pair(index)
        rows[len(prompt), len(answer)].append(prompt + answer)
    losses = []
    for (prompt_length, _), group in rows.items():
        tokens = torch.tensor(group)
        unmasked = not getattr(model, "causal", True)  # such a model must be told where the input ends
        options = {"prompts": torch.tensor([prompt_length])} if unmasked else {}
        logits = model(tokens[:, :-1], **options)[:, prompt_length - 1 :]
        losses.append(F.cross_entropy(logits.mT, tokens[:, prompt_length:], reduction="none").flatten())
    return torch.cat(losses).mean()


def sharpness(model: torch.nn.Module, dataset: Dataset, examples: int = 256) -> float:
    """Return the Hessian's largest eigenvalue, by the Lanczos method on Hessian-vector products."""
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    loss = training_loss(model, dataset, examples)
    gradient = torch.cat(
        [
            part.flatten()
            for part in torch.autograd.grad(loss, parameters, create_graph=True, materialize_grads=True)
        ]
    )

    def product(vector: np.ndarray) -> np.ndarray:
        direction = gradient.new_tensor(vector.ravel())
        parts = torch.autograd.grad(
            gradient, parameters, direction, retain_graph=True, materialize_grads=True
        )
        return torch.cat([part.flatten() for part in parts]).numpy()

    hessian = LinearOperator((len(gradient),) * 2, product, dtype=np.float64)
    start = torch.randn(len(gradient)).numpy()  # cwcc seeds torch from the run's seed and the step
    return float(eigsh(hessian, k=1, which="LA", v0=start, tol=1e-3, return_eigenvectors=False)[0])
