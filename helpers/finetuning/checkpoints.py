"""Unfinished training on disk, so that a model that takes hours survives a stop."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn

from helpers.files import Record, writing_whole
from helpers.finetuning.models import load_trained


def save_training(path: Path, model: nn.Module, parts: Sequence[Any], state: Record) -> None:
    """`parts` are the optimiser and whatever else has a `state_dict`."""
    device = next(model.parameters()).device
    saved = {
        "state": state,
        "weights": {name: w.detach() for name, w in model.named_parameters() if w.requires_grad},
        "parts": [part.state_dict() for part in parts],
        "dropout": {device.type: _random(device).get_rng_state()},
    }
    with writing_whole(path) as file:
        torch.save(saved, file)


def load_training(path: Path, model: nn.Module, parts: Sequence[Any]) -> Record:
    """Put all that back, also on another kind of device, and return the state."""
    device, saved = next(model.parameters()).device, torch.load(path, "cpu", weights_only=True)
    load_trained(model, saved["weights"])
    for part, state in zip(parts, saved["parts"], strict=True):
        if state:  # a gradient scaler has none where it was not needed
            part.load_state_dict(state)
    if device.type in saved["dropout"]:
        _random(device).set_rng_state(saved["dropout"][device.type])
    return saved["state"]


def _random(device: torch.device) -> Any:
    return torch if device.type == "cpu" else torch.get_device_module(device)
