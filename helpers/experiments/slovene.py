"""The Slovene study's stored runs, and the published figures beside them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from helpers.experiments.journal import Journal
from helpers.files import Record
from helpers.finetuning.scores import counts, interval, resampled_f1

TARGETS = ("ner", "upos")
CONTROLS = {"longer adapter": "adapter", "fusion of one": "fusion"}  # and what each is a kind of
# Recipes that are tried beside the plan's. Validation chooses among them.
TRIALS = {
    "ner": [
        "head, rate 0.001",
        "head, rate 0.01",
        "full, epochs 3, rate 5e-05",
        "adapter, rate 0.002",
    ],
    "upos": ["head, rate 0.001", "head, rate 0.01", "adapter, rate 0.002"],
}
# The study's F1 with mBERT: its tables 5.4 and 5.6, and table 5.2 for the other adapters.
PUBLISHED = {
    "ner": {"full": 85.45, "head": 61.33, "adapter": 85.10, "fusion": 85.58},
    "upos": {"full": 98.72, "head": 90.62, "adapter": 98.62, "fusion": 98.73},
    "xpos": {"adapter": 94.57},
    "deprel": {"adapter": 95.07},
    "case": {"adapter": 94.46},
    "gender": {"adapter": 94.57},
    "number": {"adapter": 98.37},
    "person": {"adapter": 99.06},
}


@dataclass(frozen=True)
class Run:
    """One training. Its name says how it departs from the plan: "full, epochs 3, rate 5e-05"."""

    method: str
    epochs: int | None = None
    rate: float | None = None  # of the weights that the method is named after
    seed: int = 0

    def __post_init__(self) -> None:
        if not all(value is None or 0 < value < math.inf for value in (self.epochs, self.rate)):
            raise ValueError(f"Epochs and rate must be above 0, but the run is {str(self)!r}.")

    @classmethod
    def named(cls, name: str) -> "Run":
        method, *changes = (part.strip() for part in name.split(","))
        readers: dict[str, Any] = {"epochs": int, "rate": float, "seed": int}
        try:
            fields = {key: readers[key](value) for key, value in map(str.split, changes)}
        except (KeyError, ValueError):
            example = "full, epochs 3, rate 5e-5, seed 1"
            raise ValueError(f"{name!r} is not a run's name, such as {example!r}.") from None
        return cls(method, **fields)

    def __str__(self) -> str:
        changes = {"epochs": self.epochs, "rate": self.rate, "seed": self.seed or None}
        return self.method + "".join(f", {k} {v}" for k, v in changes.items() if v is not None)


def with_seeds(name: str, count: int) -> list[str]:
    """The names of a run and its repeats: "head", "head, seed 1", and so on."""
    return [str(replace(Run.named(name), seed=seed)) for seed in range(count)]


@dataclass(frozen=True)
class TaskResults:
    task: str
    settings: Record
    run: Record  # scale, hardware and command of the latest run
    methods: dict[str, Record]

    @classmethod
    def of(cls, task: str, journal: Journal) -> "TaskResults":
        methods = {record["method"]: record for record in journal.records}
        return cls(task, journal.settings, journal.runs[-1] if methods else {}, methods)

    def named(self, labels: Sequence[Sequence[int]]) -> list[list[str]]:
        """Label numbers as tags."""
        return [[self.settings["tags"][number] for number in sentence] for sentence in labels]

    def f1(self, predicted: Sequence[Sequence[int]], part: str = "test") -> NDArray[np.float64]:
        """The F1 of predictions for a part, then that of each bootstrap resample."""
        truth = self.named(self.settings[part]["labels"])
        return resampled_f1(counts(self.task, truth, self.named(predicted)))

    def test_f1(self, method: str) -> NDArray[np.float64]:
        return self.f1(self.methods[method]["predicted"])

    def validation_f1(self, name: str) -> float:
        """A run's F1 at its best check."""
        return float(np.nanmax([check["score"] for check in self.methods[name]["history"]]))

    def trials(self, method: str) -> list[str]:
        """The names of a method's runs with the first seed: one for each recipe."""
        runs = {name: Run.named(name) for name in self.methods}
        return [name for name, run in runs.items() if run.method == method and run.seed == 0]

    def chosen(self) -> "TaskResults":
        """Under each method's plain name, its trial that did best on the validation part."""
        methods = [run.method for run in map(Run.named, self.methods) if run.seed == 0]
        best = {method: max(self.trials(method), key=self.validation_f1) for method in methods}
        return replace(self, methods={method: self.methods[name] for method, name in best.items()})

    def recipes(self, method: str) -> list[Record]:
        """A table's row for each of a method's trials. It has no test figure to choose by."""
        plan, best = self.settings["plan"]["recipes"][method], self.chosen().methods[method]
        return [
            {
                "task": self.task.upper(),
                "method": method,
                "rate": f"{Run.named(name).rate or plan['rate']:g}",
                "most epochs": Run.named(name).epochs or plan["epochs"],
                "best epoch": self.methods[name]["best_epoch"],
                "validation F1": f"{100 * self.validation_f1(name):.1f}",
                "": "chosen" if name == best["method"] else "",
            }
            for name in self.trials(method)
        ]

    def seeds(self, name: str) -> list[str]:
        """The names of all runs with the same recipe as this one."""
        first = replace(Run.named(name), seed=0)
        return [other for other in self.methods if replace(Run.named(other), seed=0) == first]

    def beside_published(self, method: str) -> tuple[str, float, float, float, float]:
        """The method, its test F1, the ends of its interval and the study's F1, in percent."""
        values = 100 * self.test_f1(method)
        return method, values[0], *interval(values), PUBLISHED[self.task][method]

    def describe(self) -> str:
        """What a figure from this run has to say about its size."""
        train, test = self.settings["training_sentences"], len(self.settings["test"]["rows"])
        return f"{self.task.upper()}: F1, % ({train:,} training and {test:,} test sentences)"
