"""Which adapters a trained fusion listens to, and which it needs (notebook 17)."""

from collections.abc import Sequence

import torch

from helpers.files import Record
from helpers.finetuning import models
from helpers.finetuning.adapters import Fusion
from helpers.finetuning.examples import Example
from helpers.finetuning.loop import forward_passes, predict
from helpers.finetuning.tasks import TASKS


def mean_attention(model: models.Tuned, examples: Sequence[Example]) -> list[list[float]]:
    """The attention that each adapter gets from the average word: (sites, adapters)."""
    fusions = models.parts(model, Fusion)
    words = [
        torch.stack([fusion.attention[batch.labelled] for fusion in fusions], dim=1)
        for _, batch, _ in forward_passes(model, examples)
    ]
    return torch.cat(words).mean(dim=0).tolist()


def masked_predictions(model: models.Tuned, examples: Sequence[Example]) -> Record:
    """Predictions with each adapter masked in turn, without retraining, and with none masked."""
    found = {}
    for number, name in [*enumerate(TASKS), (None, "none")]:
        for fusion in models.parts(model, Fusion):
            fusion.masked = number
        found[name] = predict(model, examples)
    return found
