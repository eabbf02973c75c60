"""The Slovene study: four ways to adapt BERT to tagging, at one scale (notebooks 16 and 17)."""

import gc
import os
import sys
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
from helpers.finetuning.scores import counts, f1
from helpers.settings import MBERT

SEED = 0
LEAN_POOL = 100  # the `pool` of `by_length`, at `full` scale
MEAN_TOKENS = 32  # about those of a sentence; only for the forecast
# A training is too slow to be checked by repeating it, so its results are tied to this code.
CODE = (adapters, examples, loop, models, tasks, sentences, sys.modules[__name__])


class Study(sentences.Sentences):
    """Builds, trains and stores the models. `method` is always the name of a `Run`."""

    def __init__(self, scale: str, name: str = MBERT) -> None:
        super().__init__(scale, name)
        self._adapters: dict[str, list[Adapter]] = {}

    def build(self, task: str, method: str) -> models.Tuned:
        """A model with a new head. Fusion and its controls load or train their adapters first."""
        run = Run.named(method)
        sources = (
            tasks.TASKS if run.method == "fusion" else (task,) if run.method in CONTROLS else ()
        )
        trained = [self.adapters(other) for other in sources]
        classes = len(self.tags[task])
        torch.manual_seed(SEED + run.seed)
        return {
            "head": lambda: models.head_model(self.bert, classes),
            "full": lambda: models.full_model(self.bert, classes, self.lowest),
            "adapter": lambda: models.adapter_model(self.bert, classes, self.lowest, *trained),
            "fusion": lambda: models.fusion_model(self.bert, classes, self.lowest, trained),
        }[CONTROLS.get(run.method, run.method)]()

    def fit(self, task: str, method: str) -> tuple[models.Tuned, loop.Training]:
        """Build a model and train it. Fusion uses the plain "adapter"."""

        def score(*labels: list[list[int]]) -> float:
            return f1(counts(task, *([[self.tags[task][n] for n in s] for s in x] for x in labels)))

        run, path = Run.named(method), self._adapter_file(task)
        recipe = self.plan.recipe(task, run)
        model = self.build(task, method)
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
            else:
                model, _ = self.fit(task, "adapter")
            self._adapters[task] = models.parts(model, Adapter)
        return self._adapters[task]

    def observe(self, job: Record) -> Record:
        """Train a job's `method` on its `task`, then record what it says of every test word."""
        task, method = job["task"], job["method"]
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

    def run(self, jobs: Sequence[tuple[str, str]], runner: Runner) -> None:
        """Train each (task, method) that has no result yet, in this order, and save it at once."""
        jobs = list(dict.fromkeys((task, str(Run.named(name))) for task, name in jobs))  # each once
        runner.hardware = loop.describe_training(self.bert.device)

        def results(using: Runner, task: str, among: Sequence[tuple[str, str]]) -> list[Record]:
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
        for count, (task, _) in enumerate(jobs, 1):  # each task has a file of its own
            results(runner, task, jobs[:count])

    def _seconds(self, jobs: Sequence[tuple[str, str]]) -> float:
        """A rough forecast, if nothing stops early: a step costs about three forward passes."""
        probe = torch.ones(8, MEAN_TOKENS, dtype=torch.long, device=self.bert.device)
        for _ in range(2):  # the first call is slow
            with loop.Stopwatch(self.bert.device) as watch, torch.no_grad():
                self.bert(probe, torch.ones_like(probe)).last_hidden_state.cpu()
        share = self.plan.layers / self.bert.config.num_hidden_layers
        passes = 0.0
        for task, method in jobs:
            run = Run.named(method)
            epochs = self.plan.recipe(task, run).epochs
            each = 1 if run.method == "head" else 3 * share * epochs
            passes += each * len(self.rows(task, "train")["row"])
        return passes * watch.seconds / len(probe)

    def _adapter_file(self, task: str) -> Path | None:
        """Named after its inputs, so that no other run picks it up. `quick` keeps none."""
        if self.scale == "quick":
            return None
        folder = os.environ.get("HELPERS_CHECKPOINTS") or pooch.os_cache("bert-textsplitter")
        inputs = Inputs(self.settings(task, SEED), type(self), CODE)
        path = Path(folder).expanduser() / "adapters" / f"{task}_{inputs.id}.safetensors"
        rename_adapters(path.parents[1], task, inputs)
        return path
