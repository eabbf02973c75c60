"""The Slovene study's stored runs, and the published figures beside them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from helpers.experiments.journal import Journal
from helpers.files import Record
from helpers.finetuning.scores import Tags, counts, named, resampled_f1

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
        method, *changes = name.split(",")
        readers: Record = {"epochs": int, "rate": float, "seed": int}
        try:
            fields = {key: readers[key](value) for key, value in map(str.split, changes)}
        except (KeyError, ValueError):
            example = "full, epochs 3, rate 5e-5, seed 1"
            raise ValueError(f"{name!r} is not a run's name, such as {example!r}.") from None
        return cls(method.strip(), **fields)

    def __str__(self) -> str:
        changes = {"epochs": self.epochs, "rate": self.rate, "seed": self.seed or None}
        return self.method + "".join(f", {k} {v}" for k, v in changes.items() if v is not None)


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

    def named(self, labels: list[list[int]]) -> Tags:
        """Label numbers as tags."""
        return named(labels, self.settings["tags"])

    def f1(self, predicted: list[list[int]], part: str = "test") -> np.ndarray:
        """The F1 of predictions for a part, then that of each bootstrap resample."""
        truth = self.named(self.settings[part]["labels"])
        return resampled_f1(counts(self.task, truth, self.named(predicted)))

    def test_f1(self, method: str) -> np.ndarray:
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
        plan = self.settings["plan"]["recipes"][method]
        best = max(self.trials(method), key=self.validation_f1)
        return [
            {
                "task": self.task.upper(),
                "method": method,
                "rate": f"{Run.named(name).rate or plan['rate']:g}",
                "most epochs": Run.named(name).epochs or plan["epochs"],
                "best epoch": self.methods[name]["best_epoch"],
                "validation F1": f"{100 * self.validation_f1(name):.1f}",
                "": "chosen" if name == best else "",
            }
            for name in self.trials(method)
        ]
