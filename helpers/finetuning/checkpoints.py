"""Unfinished training on disk, so that a model that takes hours survives a stop."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from helpers.files import Record, writing_whole

Weights = dict[str, torch.Tensor]  # all that a training changes, by name


def save_training(path: Path, weights: Weights, parts: Sequence[Any], state: Record) -> None:
    """`parts` are the optimiser and whatever else has a `state_dict`."""
    device = _device(weights)
    saved = {
        "state": state,
        "weights": weights,
        "parts": [part.state_dict() for part in parts],
        "dropout": {device: _random(device).get_rng_state()},
    }
    with writing_whole(path) as file:
        torch.save(saved, file)


def load_training(path: Path, weights: Weights, parts: Sequence[Any]) -> Record:
    """Put all that back, also on another kind of device, and return the state."""
    device = _device(weights)
    saved = torch.load(path, "cpu", weights_only=True)
    copy_into(weights, saved["weights"])
    for part, state in zip(parts, saved["parts"], strict=True):
        if state:  # a gradient scaler has none where it was not needed
            part.load_state_dict(state)
    if device in saved["dropout"]:
        _random(device).set_rng_state(saved["dropout"][device])
    return saved["state"]


@torch.no_grad()
def copy_into(weights: Weights, saved: Weights) -> None:
    other = weights.keys() ^ saved.keys()
    if other:
        raise ValueError(f"These weights belong to another kind of model: see {min(other)}.")
    for name, weight in weights.items():
        weight.copy_(saved[name].view_as(weight))  # the view refuses another size


def _device(weights: Weights) -> str:
    return next(iter(weights.values())).device.type


def _random(device: str) -> Any:
    return torch if device == "cpu" else torch.get_device_module(device)
