"""BERT's upper layers under a head, and the cache of what its frozen lower layers compute."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from helpers.finetuning.adapters import Adapter, Fusion, insert, sites
from helpers.finetuning.checkpoints import Weights, copy_into
from helpers.finetuning.examples import Batch, Example, by_length, collate
from helpers.settings import progress


class Layers(nn.Module):
    """A frozen copy of BERT's layers from `start` up to `stop`; from 0, with the embeddings."""

    def __init__(self, bert: Any, start: int, stop: int | None = None) -> None:
        super().__init__()
        self.embeddings = copy.deepcopy(bert.embeddings) if start == 0 else nn.Identity()
        self.encoder = copy.deepcopy(bert.encoder, {id(bert.encoder.layer): nn.ModuleList()})
        self.encoder.layer.extend(copy.deepcopy(bert.encoder.layer[start:stop]))
        self.requires_grad_(False)

    def forward(self, batch: Batch) -> Tensor:
        hidden = self.embeddings(batch.inputs)
        mask = (~batch.real)[:, None, None, :].to(hidden.dtype) * -1e4  # fits half precision
        return self.encoder(hidden, attention_mask=mask)[0]  # (texts, tokens, width)


class Tuned(nn.Module):
    """Layers and a head. Gives the logits of every labelled token: (all labels, classes)."""

    def __init__(self, layers: Layers, classes: int, width: int, two_layer_head: bool) -> None:
        super().__init__()
        first = [nn.Dropout(0.1), nn.Linear(width, width), nn.Tanh()] if two_layer_head else []
        self.layers = layers
        self.head = nn.Sequential(*first, nn.Dropout(0.1), nn.Linear(width, classes))

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.layers(batch)[batch.labelled])


def full_model(bert: Any, classes: int, lowest: int) -> Tuned:
    """Trains a linear head and every weight from layer `lowest` up, counting from 0."""
    model = Tuned(Layers(bert, lowest), classes, bert.config.hidden_size, two_layer_head=False)
    return model.requires_grad_(True).to(bert.device)


def head_model(bert: Any, classes: int) -> Tuned:
    """Trains a linear head alone. It takes the vectors of BERT's last layer."""
    return full_model(bert, classes, lowest=bert.config.num_hidden_layers)


def adapter_model(bert: Any, classes: int, lowest: int, start: Sequence[Adapter] = ()) -> Tuned:
    """Trains a two-layer head, and two adapters in each layer from `lowest` up.

    The adapters are new, or copies of those in `start`.
    """
    layers, width = Layers(bert, lowest), bert.config.hidden_size
    copies = [copy.deepcopy(adapter).requires_grad_(True) for adapter in start]
    insert(layers.encoder, copies or [Adapter(width) for _ in sites(layers.encoder)])
    return Tuned(layers, classes, width, two_layer_head=True).to(bert.device)


def fusion_model(bert: Any, classes: int, lowest: int, tasks: Sequence[Sequence[Adapter]]) -> Tuned:
    """Trains a two-layer head and the fusion layers. `tasks` has each task's adapters, by site."""
    layers = Layers(bert, lowest)
    insert(layers.encoder, [Fusion(at_site) for at_site in zip(*tasks, strict=True)])
    return Tuned(layers, classes, bert.config.hidden_size, two_layer_head=True).to(bert.device)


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
def cached(bert: Any, examples: Sequence[Example], stop: int, start: int = 0) -> list[Example]:
    """The examples after the frozen layers from `start` up to `stop`, computed once."""
    if stop == start:
        return list(examples)
    layers, done = Layers(bert, start, stop).eval(), list(examples)
    with progress("Frozen layers", "text", len(examples)) as bar:
        for rows in by_length(examples, 32):
            hidden = layers(collate([examples[n] for n in rows], bert.device)).cpu()
            for n, vectors in zip(rows, hidden, strict=True):
                done[n] = replace(examples[n], inputs=vectors[: len(examples[n].inputs)].clone())
            bar.update(len(rows))
    return done
