"""The Slovene study's stored runs, and the published figures beside them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from helpers.experiments.journal import Journal, latest
from helpers.files import Record
from helpers.finetuning.scores import counts, interval, resampled_f1

TARGETS = ("ner", "upos")
CONTROLS = {"longer adapter": "adapter", "fusion of one": "fusion"}  # and what each is a kind of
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


def with_seeds(method: str, count: int) -> list[str]:
    """The names of a method's runs: "head", "head, seed 1", and so on."""
    return [method, *(f"{method}, seed {seed}" for seed in range(1, count))]


def method_and_seed(name: str) -> tuple[str, int]:
    method, _, seed = name.partition(", seed ")
    return method, int(seed or 0)


def journal_path(folder: Path, task: str) -> Path:
    return folder / "results" / f"slovene_{task}.jsonl"


@dataclass(frozen=True)
class TaskResults:
    task: str
    settings: Record
    run: Record  # scale, hardware and command of the latest run
    methods: dict[str, Record]

    @classmethod
    def read(cls, folder: Path, task: str) -> "TaskResults":
        return cls.of(task, latest(journal_path(folder, task)))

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

    def seeds(self, method: str) -> list[str]:
        """The names of all stored runs of a method."""
        return [name for name in self.methods if method_and_seed(name)[0] == method]

    def beside_published(self, method: str) -> tuple[str, float, float, float, float]:
        """The method, its test F1, the ends of its interval and the study's F1, in percent."""
        values = 100 * self.test_f1(method)
        return method, values[0], *interval(values), PUBLISHED[self.task][method]

    def describe(self) -> str:
        """What a figure from this run has to say about its size."""
        train, test = self.settings["training_sentences"], len(self.settings["test"]["rows"])
        return f"{self.task.upper()}: F1, % ({train:,} training and {test:,} test sentences)"
