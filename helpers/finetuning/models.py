"""BERT's upper layers under a head, and the cache of what its frozen lower layers compute."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from helpers.finetuning.adapters import Adapter, Fusion, insert, sites
from helpers.finetuning.checkpoints import Weights, copy_into
from helpers.finetuning.examples import Batch, Example, Examples, in_batches
from helpers.settings import progress


class Layers(nn.Module):
    """A frozen copy of BERT's layers from `start` up to `stop`; from 0, with the embeddings."""

    def __init__(self, bert: Any, start: int, stop: int | None = None) -> None:
        super().__init__()
        self.embeddings = copy.deepcopy(bert.embeddings) if start == 0 else nn.Identity()
        self.encoder = copy.deepcopy(bert.encoder)
        self.encoder.layer = self.encoder.layer[start:stop]
        self.requires_grad_(False)

    def forward(self, batch: Batch) -> Tensor:
        hidden = self.embeddings(batch.inputs)
        mask = (~batch.real)[:, None, None, :].to(hidden.dtype) * -1e4  # fits half precision
        return self.encoder(hidden, attention_mask=mask)[0]  # (texts, tokens, width)


class Tuned(nn.Module):
    """Layers and a head. Gives the logits of every labelled token: (all labels, classes)."""

    def __init__(self, bert: Any, classes: int, lowest: int, inserted: Sequence[Any]) -> None:
        super().__init__()
        width = bert.config.hidden_size
        self.layers = Layers(bert, lowest)
        first = []
        if inserted:  # adapters and fusions have a head of two layers, as in the study
            insert(self.layers.encoder, inserted)
            first = [nn.Dropout(0.1), nn.Linear(width, width), nn.Tanh()]
        self.head = nn.Sequential(*first, nn.Dropout(0.1), nn.Linear(width, classes))
        self.to(bert.device)

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.layers(batch)[batch.labelled])


def full_model(bert: Any, classes: int, lowest: int) -> Tuned:
    """Trains a linear head and every weight from layer `lowest` up, counting from 0.

    With `lowest` past the last layer, it trains the head alone.
    """
    return Tuned(bert, classes, lowest, inserted=[]).requires_grad_(True)


def adapter_model(bert: Any, classes: int, lowest: int, start: Sequence[Adapter] = ()) -> Tuned:
    """Trains a two-layer head, and two adapters in each layer from `lowest` up.

    The adapters are new, or copies of those in `start`.
    """
    if start:
        return Tuned(bert, classes, lowest, copy.deepcopy(start))
    new = [Adapter(bert.config.hidden_size) for _ in sites(bert.encoder)[2 * lowest :]]
    return Tuned(bert, classes, lowest, new)


def fusion_model(bert: Any, classes: int, lowest: int, tasks: Sequence[Sequence[Adapter]]) -> Tuned:
    """Trains a two-layer head and the fusion layers. `tasks` has each task's adapters, by site."""
    fusions = [Fusion(at_site) for at_site in zip(*tasks, strict=True)]
    return Tuned(bert, classes, lowest, fusions)


def parts(model: nn.Module, kind: type) -> list[Any]:
    """A model's adapters or fusion layers, from the lowest site up."""
    return [module for module in model.modules() if isinstance(module, kind)]


def trainable(model: nn.Module) -> Weights:
    """All that training can change, which is all that has to be saved."""
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


def trained_weights(model: nn.Module) -> Weights:
    """A copy of the trainable weights."""
    return {name: w.detach().to("cpu", copy=True) for name, w in trainable(model).items()}


def load_trained(model: nn.Module, weights: Weights) -> None:
    """Put `trained_weights` back, into a model of the same shape."""
    copy_into(trainable(model), weights)


@torch.no_grad()
def cached(bert: Any, examples: Examples, stop: int) -> list[Example]:
    """The examples after the frozen layers below `stop`, computed once."""
    done = list(examples)
    if stop == 0:
        return done
    layers = Layers(bert, 0, stop).eval()
    with progress("Frozen layers", "text", len(examples)) as bar:
        for rows, batch in in_batches(examples, bert.device):
            for n, vectors, real in zip(rows, layers(batch), batch.real, strict=True):
                done[n] = replace(examples[n], inputs=vectors[real].cpu())
            bar.update(len(rows))
    return done
