"""The bottleneck adapter (notebook 16) and the layer that fuses several (notebook 17)."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

REDUCTION = 16
VALUE_PENALTY = 0.01


class Adapter(nn.Module):
    """Adds a small, trainable correction to each token's vector."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.down = _small(width, width // REDUCTION)
        self.up = _small(width // REDUCTION, width)

    def correction(self, hidden: Tensor) -> Tensor:
        return self.up(nn.functional.silu(self.down(hidden)))

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + self.correction(hidden)


class Fusion(nn.Module):
    """Lets each token choose among the corrections of several frozen adapters, by attention."""

    def __init__(self, adapters: Sequence[Adapter]) -> None:
        super().__init__()
        width = adapters[0].down.in_features
        # Copies, so that the caller's adapters can go on learning.
        self.adapters: Any = copy.deepcopy(nn.ModuleList(adapters)).requires_grad_(False)
        self.query = _small(width, width)
        self.key = _small(width, width)
        self.value = nn.Linear(width, width, bias=False)
        nn.init.eye_(self.value.weight)
        self.masked: int | None = None  # an adapter that may get no attention
        self.attention = torch.empty(0)  # of the last call: (texts, tokens, adapters)

    def forward(self, hidden: Tensor) -> Tensor:
        """The formula of notebook 17 in a cheaper order: no matrix meets every correction u."""
        corrections = [adapter.correction(hidden) for adapter in self.adapters]
        stacked = torch.stack(corrections, dim=-2)  # (texts, tokens, adapters, width)
        # The score q.(Ku) is (K'q).u. The key's bias adds the same to each, so softmax ignores it.
        query = self.query(hidden) @ self.key.weight
        scores = (stacked * query.unsqueeze(-2)).sum(dim=-1)
        if self.masked is not None:
            scores[..., self.masked] = -torch.inf
        attention = scores.softmax(dim=-1)
        self.attention = attention.detach()
        mix = (stacked * attention.unsqueeze(-1)).sum(dim=-2)
        return hidden + self.value(mix)  # V can wait until after the weighted sum

    def penalty(self) -> Tensor:
        """Added to the loss, to keep the value matrix near the identity."""
        weight = self.value.weight
        identity = torch.eye(len(weight), device=weight.device)
        return VALUE_PENALTY * (weight - identity).square().sum()


def sites(encoder: Any) -> list[Any]:
    """Where adapters go: the two blocks of each layer that end in a residual sum and LayerNorm."""
    return [block for layer in encoder.layer for block in (layer.attention.output, layer.output)]


def insert(encoder: Any, modules: Sequence[nn.Module]) -> None:
    """Put one module at each site, after its dropout and before its residual sum."""
    for site, module in zip(sites(encoder), modules, strict=True):
        site.dropout = nn.Sequential(site.dropout, module)


def _small(inputs: int, outputs: int) -> nn.Linear:
    """A layer that starts with small weights, as BERT's own did."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=0.02)
    nn.init.zeros_(layer.bias)
    return layer
