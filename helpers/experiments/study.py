"""The Slovene study: four ways to adapt BERT to tagging, at one scale (notebooks 16 and 17)."""

import gc
import hashlib
import json
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pooch
import torch
from safetensors.torch import load_file, save
from transformers import AutoTokenizer, BertModel

from helpers.devices import pick_device
from helpers.experiments.recipe import agrees, constants
from helpers.experiments.runner import Runner, forecast
from helpers.experiments.slovene import CONTROLS, TARGETS, Run
from helpers.files import Record, write_whole
from helpers.finetuning import adapters, corpora, examples, loop, models
from helpers.finetuning.adapters import Adapter, Fusion
from helpers.finetuning.corpora import TASKS
from helpers.finetuning.examples import Example, tagged
from helpers.finetuning.loop import (
    Recipe,
    Stopwatch,
    Training,
    describe_training,
    forward_passes,
    mixed_precision,
    predict,
    train,
)
from helpers.finetuning.scores import counts, f1
from helpers.hub import pretrained, revision_of
from helpers.settings import MBERT, choose_scale

SEED = 0
# Twelve layers take hours on a CPU, so the `full` scale is lean: BERT has no dropout, batches have
# less padding, and predictions have the precision of the training steps.
LEAN_POOL = 100
LEAN_BERT: Record = {
    "hidden_dropout_prob": 0.0,
    "attention_probs_dropout_prob": 0.0,
    "attn_implementation": "eager",  # on a CPU, the fused kernel is slow to find 16-bit gradients
}


@dataclass(frozen=True)
class Plan:
    layers: int  # how many of the top layers a method may change
    # The most of each part that is used. "support" limits the training of those adapters, and SUK
    # is used only if "suk" is named.
    sentences: dict[str, int]
    recipes: dict[str, Recipe]  # by method; "support" is an adapter for none of TARGETS


PLANS = {
    "quick": Plan(
        2,
        {},
        {
            "head": Recipe(10, 3e-3, 8, head_rate=3e-3),
            "full": Recipe(3, 1e-4, 8),
            "adapter": Recipe(3, 2e-3, 8),
            "support": Recipe(1, 2e-3, 8),
            "fusion": Recipe(2, 1e-4, 8),
        },
    ),
    "reduced": Plan(
        4,
        {"train": 2000, "validation": 300},
        {
            "head": Recipe(30, 3e-3, 8, head_rate=3e-3),
            "full": Recipe(4, 1e-4, 8),
            "adapter": Recipe(4, 2e-3, 8),
            "support": Recipe(3, 2e-3, 8),
            "fusion": Recipe(3, 1e-4, 8),
        },
    ),
    "full": Plan(
        12,
        {"suk": 6000, "support": 2000, "validation": 600},
        {
            "head": Recipe(30, 3e-3, head_rate=3e-3, patience=10),
            "full": Recipe(2, 7e-5),
            "adapter": Recipe(2, 1e-3),
            "support": Recipe(1, 1.5e-3, head_rate=3e-3),
            "fusion": Recipe(1, 5e-5, 32),
        },
    ),
}


class Study:
    """One pretrained model and the data of one scale. `quick` uses the model-written sample."""

    def __init__(self, scale: str, name: str = MBERT) -> None:
        scale = choose_scale(scale)
        self.scale, self.name, self.plan = scale, name, PLANS[scale]
        self.tokenizer = AutoTokenizer.from_pretrained(folder := pretrained(name))
        self.lean = scale == "full"
        self.bert = BertModel.from_pretrained(folder, **(LEAN_BERT if self.lean else {}))
        self.bert.to(pick_device(), torch.float32).eval()
        self.lowest = max(0, self.bert.config.num_hidden_layers - self.plan.layers)
        self.corpora = corpora.sample_slovene() if scale == "quick" else corpora.slovene()
        if "suk" in self.plan.sentences:
            self.corpora = corpora.with_suk(self.corpora, self.plan.sentences["suk"])
        self.tags = {
            task: sorted({tag for part in corpus.values() for row in part[task] for tag in row})
            for task, corpus in self.corpora.items()
        }
        self._inputs: dict[tuple[int, str, int], dict[int, list[Example]]] = {}
        self._adapters: dict[str, list[Adapter]] = {}

    def rows(self, task: str, part: str) -> dict[str, list[Any]]:
        most = self.plan.sentences.get(part)
        if part == "train" and task not in TARGETS:
            most = self.plan.sentences.get("support", most)
        return self.corpora[task][part][:most]

    def examples(self, task: str, part: str, method: str = "adapter") -> list[Example]:
        """A part's sentences as they enter the lowest layer that `method` trains."""
        rows = self.rows(task, part)
        stop = self.bert.config.num_hidden_layers if method == "head" else self.lowest
        key = (id(self.corpora[task]), part, len(rows["row"]))
        numbers = {tag: number for number, tag in enumerate(self.tags[task])}
        labels = [[numbers[tag] for tag in tags] for tags in rows[task]]
        inputs = self._inputs.setdefault(key, {})  # tasks and seeds share the sentences' vectors
        if self.lowest not in inputs:
            plain = [
                tagged(self.tokenizer, *row) for row in zip(rows["words"], labels, strict=True)
            ]
            inputs[self.lowest] = models.cached(self.bert, plain, self.lowest)
        if stop not in inputs:
            with mixed_precision(self.bert.device, self.lean):
                inputs[stop] = models.cached(self.bert, inputs[self.lowest], stop, self.lowest)
        return [replace(e, labels=own) for e, own in zip(inputs[stop], labels, strict=True)]

    def recipe(self, task: str, method: str) -> Recipe:
        """The plan's recipe, with the changes that the name of a `Run` asks for."""
        run = Run.named(method)
        kind = "fusion" if run.method in CONTROLS else run.method  # a control takes fusion's steps
        if kind not in self.plan.recipes:
            known = sorted({*self.plan.recipes, *CONTROLS} - {"support"})
            raise ValueError(f"{run.method!r} is not a method. Choose from {known}.")
        recipe = self.plan.recipes[kind if task in TARGETS else "support"]
        if run.method == "longer adapter":
            recipe = replace(recipe, rate=self.recipe(task, "adapter").rate)
        if run.method == "head":
            recipe = replace(recipe, head_rate=run.rate or recipe.head_rate)
        return replace(recipe, epochs=run.epochs or recipe.epochs, rate=run.rate or recipe.rate)

    def build(self, task: str, method: str) -> models.Tuned:
        """A model with a new head. Fusion and its controls load or train their adapters first."""
        run = Run.named(method)
        sources = TASKS if run.method == "fusion" else (task,) if run.method in CONTROLS else ()
        trained = [self.adapters(other) for other in sources]
        classes = len(self.tags[task])
        torch.manual_seed(SEED + run.seed)
        return {
            "head": lambda: models.head_model(self.bert, classes),
            "full": lambda: models.full_model(self.bert, classes, self.lowest),
            "adapter": lambda: models.adapter_model(self.bert, classes, self.lowest, *trained),
            "fusion": lambda: models.fusion_model(self.bert, classes, self.lowest, trained),
        }[CONTROLS.get(run.method, run.method)]()

    def fit(self, task: str, method: str) -> tuple[models.Tuned, Training]:
        """Build a model and train it. `method` names a `Run`; fusion uses the plain "adapter"."""

        def score(*labels: list[list[int]]) -> float:
            return f1(counts(task, *([[self.tags[task][n] for n in s] for s in x] for x in labels)))

        run, recipe, path = Run.named(method), self.recipe(task, method), self._checkpoint(task)
        model, seed = self.build(task, method), SEED + run.seed
        parts = [self.examples(task, part, run.method) for part in ("train", "validation")]
        unfinished = path and path.parents[1] / "unfinished" / f"{path.stem}_{method}.checkpoint"
        lean: Record = {"pool": LEAN_POOL, "fast_checks": True} if self.lean else {}
        training = train(model, parts[0], parts[1], score, recipe, seed, unfinished, **lean)
        if method == "adapter":
            self._adapters[task] = models.parts(model, Adapter)
            if path:
                write_whole(path, save(models.trained_weights(model)))
        return model, training

    def adapters(self, task: str) -> list[Adapter]:
        """A task's trained adapters: from memory, else from the user's cache, else trained now."""
        if task not in self._adapters and (path := self._checkpoint(task)) and path.exists():
            model = self.build(task, "adapter")
            models.load_trained(model, load_file(path))
            self._adapters[task] = models.parts(model, Adapter)
        if task not in self._adapters:
            self.fit(task, "adapter")
        return self._adapters[task]

    def observe(self, task: str, method: str) -> Record:
        """Train, then record what the model says of every test word."""
        model, training = self.fit(task, method)
        kind = Run.named(method).method
        test = self.examples(task, "test", kind)
        with mixed_precision(self.bert.device, self.lean):
            record = {"method": method, **asdict(training), "predicted": predict(model, test)}
            if kind == "fusion":
                validation = self.examples(task, "validation")
                record["attention"] = mean_attention(model, validation)
                record["masked"] = masked_predictions(model, validation)
        return record

    def store(self, jobs: Sequence[tuple[str, str]], folder: Path, command: str) -> None:
        """`run` as one call."""
        self.run(jobs, Runner(self.scale, command, folder))

    def run(self, jobs: Sequence[tuple[str, str]], runner: Runner) -> None:
        """Train each (task, method) that has no result yet, in this order, and save it at once."""
        jobs = list(dict.fromkeys((task, str(Run.named(name))) for task, name in jobs))  # each once
        runner.hardware = describe_training(self.bert.device)

        def observe(job: Record) -> Record:
            print("Training {task}, {method}.".format(**job), flush=True)
            gc.collect()  # a GPU has no room for the last model beside the next
            torch.cuda.empty_cache()
            return self.observe(**job)

        def results(using: Runner, task: str, methods: list[str]) -> list[Record]:
            some = [{"task": task, "method": method} for method in methods]
            name, settings, recipe = f"slovene_{task}", self._settings(task), self._recipe()
            return using.run(name, settings, some, observe, key=["method"], recipe=recipe).records

        looking = Runner(self.scale, runner.command, runner.folder, finish=False)
        todo = [(task, method) for task, method in jobs if not results(looking, task, [method])]
        if todo and runner.finish:
            forecast(f"Training {len(todo)} of {len(jobs)} models", 60 * self.minutes(todo))
        for task, method in todo:
            results(runner, task, [method])
        for task in dict.fromkeys(task for task, _ in jobs):
            results(runner, task, [method for other, method in jobs if other == task])

    def minutes(self, jobs: Sequence[tuple[str, str]]) -> float:
        """A rough forecast, if nothing stops early: a step costs about three forward passes."""
        sentences = self.rows("ner", "train")["words"][:200]
        tokens = sum(len(tagged(self.tokenizer, w, [0] * len(w)).inputs) for w in sentences)
        # Sentences of the mean length: real batches are grouped by length, and hardly padded.
        probe = torch.ones(8, tokens // len(sentences), dtype=torch.long, device=self.bert.device)
        depth = self.bert.config.num_hidden_layers
        for _ in range(2):  # the first call is slow
            with Stopwatch(self.bert.device) as watch, torch.no_grad():
                self.bert(probe, torch.ones_like(probe)).last_hidden_state.cpu()
        per_layer = watch.seconds / len(probe) / depth
        heads = [job for job in jobs if Run.named(job[1]).method == "head"]
        layers = Counter({task: depth for task, _ in heads})  # a task's heads share one pass
        for task, method in set(jobs) - set(heads):
            layers[task] += 3 * self.plan.layers * self.recipe(task, method).epochs
        passes = sum(len(self.rows(task, "train")["row"]) * n for task, n in layers.items())
        return passes * per_layer / 60

    def _settings(self, task: str) -> Record:
        held_out = {
            part: {
                "rows": self.rows(task, part)["row"],
                "labels": [
                    [self.tags[task].index(t) for t in s] for s in self.rows(task, part)[task]
                ],
            }
            for part in ("validation", "test")
        }
        return {
            "model": self.name,
            "revision": revision_of(self.name),
            "seed": SEED,
            "plan": asdict(self.plan),
            "training_sentences": len(self.rows(task, "train")["row"]),
            "tags": self.tags[task],
            **held_out,
        }

    def _recipe(self) -> Record:
        lean = {"LEAN_POOL": LEAN_POOL} if self.lean else {}
        return constants(adapters, examples, loop) | {"SEED": SEED} | lean

    def _checkpoint(self, task: str) -> Path | None:
        """Named after the settings, so that no other run picks it up. `quick` keeps none."""
        if self.scale == "quick":
            return None
        folder = os.environ.get("HELPERS_CHECKPOINTS") or pooch.os_cache("bert-textsplitter")
        changed = {} if agrees(None, self._recipe()) else {"recipe": self._recipe()}
        described = json.dumps(self._settings(task) | changed)
        settings = hashlib.sha256(described.encode()).hexdigest()[:16]
        return Path(folder).expanduser() / "adapters" / f"{task}_{settings}.safetensors"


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
    for name, number in [*zip(TASKS, range(len(TASKS)), strict=True), ("none", None)]:
        for fusion in models.parts(model, Fusion):
            fusion.masked = number
        found[name] = predict(model, examples)
    return found
