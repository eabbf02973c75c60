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
        self.down, self.up = _small(width, width // REDUCTION), _small(width // REDUCTION, width)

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
        self.adapters = copy.deepcopy(nn.ModuleList(adapters)).requires_grad_(False)
        self.query, self.key = _small(width, width), _small(width, width)
        self.value = nn.Linear(width, width, bias=False)
        nn.init.eye_(self.value.weight)
        self.masked: int | None = None  # an adapter that may get no attention
        self.attention = torch.empty(0)  # of the last call: (texts, tokens, adapters)

    def forward(self, hidden: Tensor) -> Tensor:
        """The plain version's sums in a cheaper order, which never widens a correction.

        A correction is Uz, with z as narrow as the bottleneck. Its score q.(KUz) is (U'K'q).z, and
        U and V can wait until after the weighted sum. Softmax ignores the key's bias.
        """
        tokens = hidden.reshape(-1, hidden.shape[-1])
        narrow, up = self._narrow(tokens)
        queries = _product(narrow.dtype, tokens, self.query.weight.T, self.key.weight, up)
        queries = queries + self.query.bias[None] @ self.key.weight @ up
        scores = (queries.unflatten(1, (-1, narrow.shape[2])) * narrow).sum(dim=-1)
        if self.masked is not None:
            scores[:, self.masked] = -torch.inf
        attention = scores.softmax(dim=-1)
        self.attention = attention.detach().view(*hidden.shape[:-1], -1)
        mix = (attention[..., None] * narrow).reshape(len(tokens), -1, up.shape[1]).sum(dim=1)
        return hidden + _product(narrow.dtype, mix, up.T, self.value.weight.T).view_as(hidden)

    def _narrow(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Every z, as (tokens, adapters, size), and the matrices U side by side."""
        adapters: Any = self.adapters
        if any(
            type(a) is not Adapter or a.up.in_features != adapters[0].up.in_features
            for a in adapters
        ):
            # Adapters of your own design: z is the whole correction, and all share U = I.
            corrections = torch.stack([adapter.correction(tokens) for adapter in adapters], dim=1)
            return corrections, torch.eye(tokens.shape[1]).to(tokens)
        narrow = torch.stack([nn.functional.silu(a.down(tokens)) for a in adapters], dim=1)
        up = torch.cat([part for a in adapters for part in (a.up.weight, a.up.bias[:, None])], 1)
        return nn.functional.pad(narrow, (0, 1), value=1), up  # the 1 meets the bias

    def penalty(self) -> Tensor:
        """Added to the loss, to keep the value matrix near the identity."""
        weight = self.value.weight
        return (
            VALUE_PENALTY * (weight - torch.eye(len(weight), device=weight.device)).square().sum()
        )


def sites(encoder: Any) -> list[Any]:
    """Where adapters go: the two blocks of each layer that end in a residual sum and LayerNorm."""
    return [block for layer in encoder.layer for block in (layer.attention.output, layer.output)]


def insert(encoder: Any, modules: Sequence[nn.Module]) -> None:
    """Put one module at each site, after its dropout and before its residual sum."""
    for site, module in zip(sites(encoder), modules, strict=True):
        site.dropout = nn.Sequential(site.dropout, module)


def _product(dtype: torch.dtype, *matrices: Tensor) -> Tensor:
    """In whichever order is cheapest for these shapes. Mixed precision does not cast for it."""
    return torch.linalg.multi_dot([matrix.to(dtype) for matrix in matrices])


def _small(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=0.02)
    nn.init.zeros_(layer.bias)
    return layer
