"""Which adapters a trained fusion listens to, and which it needs (notebook 17)."""

import torch

from helpers.files import Record
from helpers.finetuning import models
from helpers.finetuning.adapters import Fusion
from helpers.finetuning.examples import Examples, in_batches
from helpers.finetuning.loop import device_of, predict
from helpers.finetuning.tasks import TASKS


@torch.no_grad()
def mean_attention(model: models.Tuned, examples: Examples) -> list[list[float]]:
    """The attention that each adapter gets from the average word: (sites, adapters)."""
    fusions = models.parts(model.eval(), Fusion)
    words = []
    for _, batch in in_batches(examples, device_of(model)):
        model(batch)  # each fusion keeps the attention of its last call
        words.append(torch.stack([fusion.attention[batch.labelled] for fusion in fusions], dim=1))
    return torch.cat(words).mean(dim=0).tolist()


def masked_predictions(model: models.Tuned, examples: Examples) -> Record:
    """Predictions with each adapter masked in turn, without retraining, and with none masked."""
    found = {}
    for number, name in [*enumerate(TASKS), (None, "none")]:
        for fusion in models.parts(model, Fusion):
            fusion.masked = number
        found[name] = predict(model, examples)
    return found
