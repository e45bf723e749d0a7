"""A model of one's own: docs/how-to/own-model.md runs it."""

from torch import Tensor, nn


class GRU(nn.Module):
    def __init__(self, vocabulary: int, positions: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.embed = nn.Embedding(vocabulary, hidden)
        self.gru = nn.GRU(hidden, hidden, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(hidden, vocabulary))

    def forward(self, tokens: Tensor) -> Tensor:
        """[batch, length] to [batch, length, vocabulary]."""
        return self.head(self.gru(self.embed(tokens))[0])
