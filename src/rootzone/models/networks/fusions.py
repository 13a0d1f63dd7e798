"""Ways to join encoded histories [history, step, unit] to encoded snapshots [n, width], giving [n, 2 × width].

Many snapshots may share a history. `which` [n] points each at its own, and is None where they pair off in order.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn


def _each(shared: Tensor, which: Tensor | None) -> Tensor:
    return shared if which is None else shared.index_select(0, which)


class CrossAttention(nn.Module):
    """Multi-head attention in which the snapshot is the one query, and the steps are the keys and values."""

    def __init__(self, units: int, width: int, steps: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.out = nn.Linear(width, width), nn.Linear(width, width)
        self.key, self.value = nn.Linear(units, width, bias=False), nn.Linear(units, width, bias=False)

    def _by_head(self, values: Tensor) -> Tensor:
        return values.view(-1, values.shape[1], self.heads, self.query.out_features // self.heads)

    def weights(self, states: Tensor, snapshot: Tensor, which: Tensor | None = None) -> Tensor:
        """[n, step, head]. With one query, products and sums are quicker than a matrix product for each row."""
        query = self.query(snapshot) / math.sqrt(self.query.out_features // self.heads)
        return self._by_head(_each(self.key(states), which) * query[:, None]).sum(dim=3).softmax(dim=1)

    def forward(self, states: Tensor, snapshot: Tensor, which: Tensor | None) -> Tensor:
        values = self._by_head(_each(self.value(states), which)) * self.weights(states, snapshot, which)[..., None]
        return torch.cat([self.out(values.sum(dim=1).flatten(1)), snapshot], dim=1)


class Mean(nn.Module):
    """The history in one vector, beside the snapshot."""

    def __init__(self, units: int, width: int, steps: int, heads: int) -> None:
        super().__init__()
        self.project = nn.Linear(units, width)

    def summary(self, states: Tensor) -> Tensor:
        return states.mean(dim=1)

    def forward(self, states: Tensor, snapshot: Tensor, which: Tensor | None) -> Tensor:
        return torch.cat([_each(self.project(self.summary(states)), which), snapshot], dim=1)


class Last(Mean):
    def summary(self, states: Tensor) -> Tensor:
        return states[:, -1]


class EveryStep(Mean):
    """A dense layer over all steps. Repeating the snapshot at each step first would add nothing to it."""

    def __init__(self, units: int, width: int, steps: int, heads: int) -> None:
        super().__init__(units * steps, width, steps, heads)

    def summary(self, states: Tensor) -> Tensor:
        return states.flatten(1)


class SelfAttention(Mean):
    """The two vectors attend to each other."""

    def __init__(self, units: int, width: int, steps: int, heads: int) -> None:
        super().__init__(units, width, steps, heads)
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)

    def forward(self, states: Tensor, snapshot: Tensor, which: Tensor | None) -> Tensor:
        pair = super().forward(states, snapshot, which).view(-1, 2, self.project.out_features)
        attended: Tensor = self.attention(pair, pair, pair, need_weights=False)[0]
        return (pair + attended).flatten(1)


class Gated(Mean):
    """A learned gate shares each unit between the two vectors."""

    def __init__(self, units: int, width: int, steps: int, heads: int) -> None:
        super().__init__(units, width, steps, heads)
        self.gate = nn.Linear(2 * width, width)

    def forward(self, states: Tensor, snapshot: Tensor, which: Tensor | None) -> Tensor:
        both = super().forward(states, snapshot, which)
        gate = self.gate(both).sigmoid()
        return both * torch.cat([gate, 1 - gate], dim=1)


FUSIONS: dict[str, Callable[[int, int, int, int], nn.Module]] = {
    "cross_attention": CrossAttention,
    "mean": Mean,
    "last": Last,
    "every_step": EveryStep,
    "self_attention": SelfAttention,
    "gated": Gated,
}
