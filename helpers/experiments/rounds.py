"""Training that keeps a checkpoint after every round (notebook 11)."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from helpers.experiments.recipe import agrees, short_hash
from helpers.experiments.runner import Runner
from helpers.files import Record, save_weights, writing_whole
from helpers.progress import progress


def train_in_rounds(
    runner: Runner,
    name: str,
    settings: Record,
    recipe: Record,
    weights: dict[str, torch.Tensor],
    optimizer: torch.optim.Optimizer,
    one_round: Callable[[int], float],
) -> Path:
    """Where `weights` are saved, in float16, after `settings["rounds"]` rounds.

    `one_round` takes a round's number, and returns its loss.
    """

    def fits(record: Record) -> bool:
        return settings.items() <= record.items() and agrees(record.get("recipe"), recipe)

    def train(path: Path) -> None:
        checkpoint = path.with_name(f"{name}.{short_hash([settings, recipe])}.checkpoint")
        losses: list[float] = []
        for earlier in path.parent.glob(f"{name}*.checkpoint"):
            saved: Any = torch.load(earlier, "cpu", weights_only=True)
            if fits({"format": 1, "revision": settings.get("revision")} | saved[0]):
                checkpoint, losses = earlier, saved[1]
                optimizer.load_state_dict(saved[3])
                for key, weight in weights.items():
                    weight.detach().copy_(saved[2][key])
                break
        described = settings | {"recipe": recipe}
        with progress("Training", "round", settings["rounds"] - len(losses)) as bar:
            for number in range(len(losses), settings["rounds"]):
                losses.append(float(one_round(number)))
                with writing_whole(checkpoint) as file:
                    torch.save([described, losses, weights, optimizer.state_dict()], file)
                bar.update()
        halves = save({key: weight.detach().half().cpu() for key, weight in weights.items()})
        record = described | {"run": runner.provenance(), "losses": losses}
        save_weights(path, halves, json.dumps(record))
        checkpoint.unlink()

    return runner.keep(name, fits, train)
