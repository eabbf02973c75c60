"""The one training loop of notebooks 15 to 17. Notebook 14 writes its core out."""

import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from helpers.devices import describe, fastest_dtype, pick_dtype
from helpers.finetuning.checkpoints import load_training, save_training
from helpers.finetuning.examples import Batch, Example, by_length, collate
from helpers.finetuning.models import load_trained, trainable, trained_weights
from helpers.settings import progress

WARM_UP = 0.1  # of all steps; the rate then falls in a straight line
CHECKS_PER_EPOCH = 2
SECONDS_BETWEEN_SAVES = 600  # rarely, because a checkpoint of all of mBERT has 2.8 GB
Score = Callable[[list[list[int]], list[list[int]]], float]  # of true and predicted labels


@dataclass(frozen=True)
class Recipe:
    epochs: int
    rate: float
    batch_size: int = 16
    head_rate: float = 1e-3  # a new head has further to go than pretrained weights
    patience: int | None = None  # epochs without a better validation score, before stopping


@dataclass(frozen=True)
class Training:
    history: list[dict[str, float]]  # at each check: epoch, seconds, loss, validation score
    best_epoch: float
    seconds: float  # in training steps, without the checks
    parameters: int  # the trained ones


@dataclass
class Stopwatch:
    """Adds up the time of its `with` blocks."""

    device: torch.device
    seconds: float = 0.0

    def __enter__(self) -> "Stopwatch":
        self._wall, self._core = time.perf_counter(), time.process_time()
        return self

    def __exit__(self, *_: object) -> None:
        wall, core = time.perf_counter() - self._wall, time.process_time() - self._core
        # On a CPU, time for which another program held the core does not count.
        self.seconds += min(wall, core) if self.device.type == "cpu" else wall


@dataclass
class _SoFar:
    steps: int = 0
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)  # since the last check
    history: list[dict[str, float]] = field(default_factory=list)
    best: float = -math.inf
    best_epoch: float = 0.0
    best_weights: dict[str, Tensor] = field(default_factory=dict)


def train(
    model: Any,
    examples: Sequence[Example],
    validation: Sequence[Example],
    score: Score,
    recipe: Recipe,
    seed: int = 0,
    checkpoint: Path | None = None,
    *,
    pool: int | None = None,
    fast_checks: bool = False,
) -> Training:
    """Train with AdamW, and leave the model with the weights that did best on `validation`.

    A stopped run goes on from its `checkpoint`, which must belong to these arguments alone.
    `pool` is that of `by_length`. With `fast_checks`, validation has the steps' precision.
    """
    if not examples or not validation:
        raise ValueError("Training needs at least one training and one validation example.")
    torch.manual_seed(seed)
    device, generator = _device(model), random.Random(seed)
    per_epoch = math.ceil(len(examples) / recipe.batch_size)
    steps = per_epoch * recipe.epochs
    checks = {math.ceil(per_epoch * (n + 1) / CHECKS_PER_EPOCH) for n in range(CHECKS_PER_EPOCH)}
    step, parts = _stepper(model, recipe, steps)
    batches = (
        (epoch, number, rows)
        for epoch in range(recipe.epochs)
        for number, rows in enumerate(by_length(examples, recipe.batch_size, generator, pool), 1)
    )
    run, saved_at = _SoFar(), time.monotonic()
    if checkpoint and checkpoint.exists():
        run = _SoFar(**load_training(checkpoint, trainable(model), parts))
        print(f"Going on from step {run.steps:,} of {steps:,}.", flush=True)
    with progress("Training", "step", steps - run.steps) as bar:
        for epoch, number, rows in islice(batches, run.steps, None):
            if checkpoint and time.monotonic() - saved_at >= SECONDS_BETWEEN_SAVES:
                save_training(checkpoint, trainable(model), parts, vars(run))
                saved_at = time.monotonic()
            with Stopwatch(device) as watch:
                run.losses.append(step(collate([examples[n] for n in rows], device)))
            run.steps += 1
            run.seconds += watch.seconds
            bar.update()
            if number not in checks:
                continue
            now = round(epoch + number / per_epoch, 2)
            loss = sum(run.losses) / len(run.losses)
            with mixed_precision(device, fast_checks):
                found = float(score([e.labels for e in validation], predict(model, validation)))
            run.history.append({"epoch": now, "seconds": run.seconds, "loss": loss, "score": found})
            run.losses.clear()
            if found > run.best:
                run.best, run.best_epoch, run.best_weights = found, now, trained_weights(model)
            elif recipe.patience and now - run.best_epoch >= recipe.patience:
                break
    if not run.best_weights:
        raise ValueError(
            "The validation score was NaN at every check, so the model keeps its last weights. "
            "F1 is NaN if the validation sentences hold no name and the model finds none."
        )
    load_trained(model, run.best_weights)
    model.zero_grad()
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    parameters = sum(weight.numel() for weight in run.best_weights.values())
    return Training(run.history, run.best_epoch, run.seconds, parameters)


def predict(model: nn.Module, examples: Sequence[Example]) -> list[list[int]]:
    """The most probable class at each labelled position of each example."""
    found: dict[int, list[int]] = {}
    for rows, _, logits in forward_passes(model, examples):
        each = logits.argmax(dim=-1).cpu().split([len(examples[n].positions) for n in rows])
        found.update(zip(rows, (labels.tolist() for labels in each), strict=True))
    return [found[n] for n in range(len(examples))]


def forward_passes(
    model: nn.Module, examples: Sequence[Example]
) -> Iterator[tuple[list[int], Batch, Tensor]]:
    """For each batch, without dropout: its indices, itself and its logits."""
    model.eval()
    for rows in by_length(examples, 32):
        batch = collate([examples[n] for n in rows], _device(model))
        with torch.no_grad():
            logits = model(batch)
        yield rows, batch, logits


def training_dtype(device: torch.device) -> torch.dtype:
    """The precision of a step's large products. The weights themselves stay in float32."""
    return fastest_dtype(device) if device.type == "cpu" else pick_dtype(device)


def mixed_precision(device: torch.device, enabled: bool = True) -> torch.autocast:
    """Inside this `with` block, large products have `training_dtype`."""
    dtype = training_dtype(device)
    return torch.autocast(device.type, dtype, enabled=enabled and dtype != torch.float32)


def describe_training(device: torch.device) -> str:
    """The hardware and the precision, for stored results."""
    return f"{describe(device)}, steps in {str(training_dtype(device)).removeprefix('torch.')}"


def _stepper(model: Any, recipe: Recipe, steps: int) -> tuple[Callable[[Batch], float], list[Any]]:
    """A training step, and its parts that have a state."""
    device, head = _device(model), set(model.head.parameters())
    body = [weight for weight in model.parameters() if weight.requires_grad and weight not in head]
    optimizer = torch.optim.AdamW(model.head.parameters(), recipe.head_rate, fused=True)
    optimizer.add_param_group({"params": body, "lr": recipe.rate})
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda n: min(1, (n + 1) / (WARM_UP * steps), (1 - n / steps) / (1 - WARM_UP))
    )
    scaler = torch.amp.GradScaler(device.type, enabled=training_dtype(device) == torch.float16)
    penalised = [module for module in model.modules() if hasattr(module, "penalty")]

    def step(batch: Batch) -> float:
        model.train()
        optimizer.zero_grad()
        with mixed_precision(device):
            loss = nn.functional.cross_entropy(model(batch).float(), batch.labels)
        scaler.scale(loss + sum(module.penalty() for module in penalised)).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        schedule.step()
        return loss.item()

    return step, [optimizer, schedule, scaler]


def _device(model: nn.Module) -> torch.device:
    return next(model.parameters()).device
