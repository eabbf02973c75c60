"""The Slovene study: four ways to adapt BERT to tagging, at one scale (notebooks 16 and 17)."""

import gc
import os
import sys
import timeit
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import pooch
import torch
from safetensors.torch import load_file, save

from helpers.experiments import sentences
from helpers.experiments.inputs import Inputs
from helpers.experiments.migration import rename_adapters
from helpers.experiments.runner import Runner, forecast
from helpers.experiments.slovene import CONTROLS, Run
from helpers.files import Record, write_whole
from helpers.finetuning import adapters, examples, loop, models, tasks
from helpers.finetuning.ablation import masked_predictions, mean_attention
from helpers.finetuning.adapters import Adapter
from helpers.finetuning.scores import counts, f1, named
from helpers.settings import MBERT

SEED = 0
LEAN_POOL = 100  # the `pool` of `one_epoch`, at `full` scale
MEAN_TOKENS = 32  # about those of a sentence; only for the forecast
PROBE = 8  # sentences that the forecast times
# A training is too slow to be checked by repeating it, so its results are tied to this code.
CODE = (adapters, examples, loop, models, tasks, sentences, sys.modules[__name__])
Jobs = Sequence[tuple[str, str]]  # each a task, and the name of a run


class Study(sentences.Sentences):
    """Builds, trains and stores the models. `method` is always the name of a `Run`."""

    def __init__(self, scale: str, name: str = MBERT) -> None:
        super().__init__(scale, name)
        self._adapters: dict[str, list[Adapter]] = {}

    def build(self, task: str, method: str) -> models.Tuned:
        """A model with a new head. Fusion and its controls load or train their adapters first."""
        run = Run.named(method)
        trained = []
        if run.method == "fusion":
            trained = [self.adapters(other) for other in tasks.TASKS]
        elif run.method in CONTROLS:
            trained = [self.adapters(task)]
        torch.manual_seed(SEED + run.seed)  # only now, because training adapters draws numbers
        classes = len(self.tags[task])
        kind = CONTROLS.get(run.method, run.method)
        if kind == "fusion":
            return models.fusion_model(self.bert, classes, self.lowest, trained)
        if kind == "adapter":
            return models.adapter_model(self.bert, classes, self.lowest, *trained)
        if kind in ("head", "full"):
            return models.full_model(self.bert, classes, self.lowest_for(kind))
        raise ValueError(f"Study.build knows no method {kind!r}.")

    def fit(self, task: str, method: str) -> tuple[models.Tuned, loop.Training]:
        """Build a model and train it. Fusion uses the plain "adapter"."""

        def score(truth: loop.Labels, predicted: loop.Labels) -> float:
            tags = self.tags[task]
            return f1(counts(task, named(truth, tags), named(predicted, tags)))

        run = Run.named(method)
        recipe = self.plan.recipe(task, run)
        model = self.build(task, method)
        path = self._adapter_file(task)
        training = loop.train(
            model,
            self.examples(task, "train", run.method),
            self.examples(task, "validation", run.method),
            score,
            recipe,
            SEED + run.seed,
            path and path.parents[1] / "unfinished" / f"{path.stem}_{method}.checkpoint",
            pool=LEAN_POOL if self.lean else None,
            fast_checks=self.lean,
        )
        if method == "adapter":
            self._adapters[task] = models.parts(model, Adapter)
            if path:
                write_whole(path, save(models.trained_weights(model)))
        return model, training

    def adapters(self, task: str) -> list[Adapter]:
        """A task's trained adapters: from memory, else from the user's disk, else trained now."""
        if task not in self._adapters:
            path = self._adapter_file(task)
            if path and path.exists():
                model = self.build(task, "adapter")
                models.load_trained(model, load_file(path))
                self._adapters[task] = models.parts(model, Adapter)
            else:
                self.fit(task, "adapter")
        return self._adapters[task]

    def observe(self, job: Record) -> Record:
        """Train a job's `method` on its `task`, then record what it says of every test word."""
        task = job["task"]
        method = job["method"]
        print(f"Training {task}, {method}.", flush=True)
        gc.collect()  # a GPU has no room for the last model beside the next
        torch.cuda.empty_cache()
        model, training = self.fit(task, method)
        kind = Run.named(method).method
        test = self.examples(task, "test", kind)
        with loop.mixed_precision(self.bert.device, self.lean):
            record = asdict(training) | {"predicted": loop.predict(model, test)}
            if kind == "fusion":
                validation = self.examples(task, "validation")
                record["attention"] = mean_attention(model, validation)
                record["masked"] = masked_predictions(model, validation)
        return record

    def run(self, jobs: Jobs, runner: Runner) -> None:
        """Train each (task, method) that has no result yet, in this order, and save it at once."""
        jobs = list(dict.fromkeys((task, str(Run.named(name))) for task, name in jobs))  # each once
        runner.hardware = loop.describe_training(self.bert.device)

        def results(using: Runner, task: str, among: Jobs) -> list[Record]:
            return using.run(
                f"slovene_{task}",
                self.settings(task, SEED),
                [{"task": task, "method": method} for other, method in among if other == task],
                self.observe,
                key=["method"],
                depends_on=CODE,
                recheck=False,
            ).records

        looking = Runner(self.scale, runner.command, runner.folder, finish=False)
        todo = [job for job in jobs if not results(looking, job[0], [job])]
        if todo and runner.finish:
            forecast(f"Training {len(todo)} of {len(jobs)} models", self._seconds(todo))
        # One job more at a time keeps the order, though each task has a file of its own.
        for count, (task, _) in enumerate(jobs, 1):
            results(runner, task, jobs[:count])

    @torch.no_grad()
    def _seconds(self, jobs: Jobs) -> float:
        """A rough forecast, if nothing stops early: a step costs about three forward passes."""
        probe = torch.ones(PROBE, MEAN_TOKENS, dtype=torch.long, device=self.bert.device)
        times = timeit.repeat(lambda: self.bert(probe)[0].cpu(), number=1, repeat=2)
        share = self.plan.layers / self.bert.config.num_hidden_layers
        passes = 0.0
        for task, method in jobs:
            run = Run.named(method)
            epochs = self.plan.recipe(task, run).epochs
            each = 1 if run.method == "head" else 3 * share * epochs
            passes += each * len(self.rows(task, "train")["row"])
        return passes * min(times) / PROBE  # the first call is slow

    def _adapter_file(self, task: str) -> Path | None:
        """Named after its inputs, so that no other run picks it up. `quick` keeps none."""
        if self.scale == "quick":
            return None
        folder = os.environ.get("HELPERS_CHECKPOINTS") or pooch.os_cache("bert-textsplitter")
        inputs = Inputs(self.settings(task, SEED), type(self), CODE)
        path = Path(folder).expanduser() / "adapters" / f"{task}_{inputs.id}.safetensors"
        rename_adapters(path.parents[1], task, inputs)
        return path
