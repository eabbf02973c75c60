"""The thesis's experiment: train once, search the test texts, keep every visit.

Notebooks 07, 09 and 10 run it at the larger scales. So do `make results`, and
`python -m helpers thesis` on any labelled file.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from datasets import Dataset, DatasetDict

from helpers import corpora
from helpers.bfs import Result, search, search_sentences
from helpers.classifier import ThesisClassifier, Training
from helpers.contracts import Classifier, Splitter
from helpers.evaluation import THRESHOLDS
from helpers.experiments.cuts import StoredCuts
from helpers.experiments.inputs import Inputs, short_hash
from helpers.experiments.journal import Journal
from helpers.experiments.runner import Runner
from helpers.experiments.visits import StoredSearch, to_record
from helpers.files import Record
from helpers.hub import revision_of
from helpers.nsp import NspSplitter
from helpers.settings import BERT_BASE, BERT_LARGE, PACKAGE
from helpers.splitters import MiddleSplitter, PunktSplitter, RandomSplitter, split_clauses

TEST_TEXTS = {"reduced": 400, "full": None}
TOKENS_PER_TEXT = 2500  # about what the splitter reads in one Opinosis search
SQUARED_LENGTH = 450  # the mean over those texts, in words. Both serve only the forecast.
BUDGET_PER_TEXT = 8  # of the splitter's tokens; so on a GPU, all texts are searched together
# A training is too slow to be checked by repeating it, so its weights are tied to these files.
TRAINING_CODE = ("classifier.py", "flair_training.py", "word_vectors.py")

Methods = Callable[[list[str], Classifier], Mapping[str, Sequence[Result]]]


def cheap_methods(texts: list[str], classifier: Classifier) -> Mapping[str, Sequence[Result]]:
    """The controls of notebook 10, which cut without reading."""
    return {
        "clauses": search_sentences(texts, classifier, THRESHOLDS[-1], split_clauses),
        "middle": search(texts, classifier, MiddleSplitter(), THRESHOLDS[-1]),
        "random": search(texts, classifier, RandomSplitter(), THRESHOLDS[-1]),
    }


def all_methods(
    texts: list[str], classifier: Classifier, splitter: Splitter, punkt: PunktSplitter
) -> Mapping[str, Sequence[Result]]:
    """Both baselines and the search, at the highest threshold."""
    return {
        "punkt": search_sentences(texts, classifier, THRESHOLDS[-1], punkt),
        "clauses": search_sentences(texts, classifier, THRESHOLDS[-1], split_clauses),
        "nsp": search(texts, classifier, splitter, THRESHOLDS[-1]),
    }


class Thesis:
    """The experiment on a corpus of the course, or on `rows` with `row`, `text` and `label`.

    `seed` splits the rows. At `quick` scale, each method loads the course's stored run.
    """

    def __init__(
        self,
        runner: Runner,
        name: str = "opinosis",
        seed: int = 0,
        rows: Dataset | None = None,
        encoder: str = BERT_BASE,
    ) -> None:
        if seed and not runner.live:
            raise ValueError(
                'The stored runs have seed 0. For another, choose "reduced" or "full".'
            )
        self.runner, self.name, self.seed, self.encoder = runner, name, seed, encoder
        self.count = TEST_TEXTS.get(runner.scale)  # of test texts to search; None is all
        self.training = Training()
        self.memory: dict[str, torch.Tensor] | None = None  # word vectors that classifiers share
        self._rows = rows

    @cached_property
    def parts(self) -> DatasetDict:
        return corpora.train_test(self._rows or getattr(corpora, self.name)(), self.seed)

    def weights(self, seed: int | None = None, own: bool = True) -> Path:
        """A classifier for this split, trained if need be. Unless `own`, the course's will do."""
        seed = self.seed if seed is None else seed
        name = f"{self.name}_seed{seed}" if seed else self.name
        choices = {choice.upper(): value for choice, value in asdict(self.training).items()}
        rows = self.parts["train"][:] if self.runner.live else {}
        code = [(PACKAGE / name).read_text("utf-8") for name in TRAINING_CODE]
        settings = {"encoder": self.encoder, "seed": seed}
        inputs = Inputs(settings, rows, code, SEED=self.seed, **choices)

        def usable(old: Record) -> bool:
            given = self._rows and short_hash([self._rows[:]["text"], self._rows[:]["label"]])
            return (
                self.training.ended(old["history"]) and old.get("recipe", {}).get("rows") == given
            )

        def train(path: Path) -> None:
            texts, labels = rows["text"], [*rows["label"], *self.parts["test"]["label"]]
            print(f"Training on {len(texts):,} texts, until the loss stops falling.", flush=True)
            classifier = ThesisClassifier(labels, self.encoder, seed, training=self.training)
            classifier.memory = self.memory
            classifier.fit(texts, rows["label"])
            classifier.save(path, rows=len(texts), split=self.seed, run=self.runner.provenance())

        for runner in [] if own else [self.runner, Runner("quick", "")]:
            found = runner.find(name, inputs, usable)
            if found:
                return found
        return self.runner.keep(name, inputs, train, usable)

    def predictions(self, weights: Path) -> Journal:
        """The plain classifier's prediction for every test text."""
        name = f"{self.name}_predictions"
        if self.runner.live:
            classifier, settings = self._classifier(weights)

            def predict(rows: list[Record]) -> list[Record]:
                table = classifier([row["text"] for row in rows])
                return [
                    {"label": classifier.labels.index(row["label"]), "predicted": p.argmax()}
                    | {"probability": round(float(p.max()), 6)}
                    for row, p in zip(rows, table, strict=True)
                ]

            jobs = self.parts["test"].to_list()
            self.runner.run(name, settings, jobs, predict, key=["row"], batch=2048)
        return self.runner.load(name)

    def search(self, model: str = BERT_LARGE) -> StoredSearch:
        """Both baselines and the NSP search, with the student's classifier or else the course's."""
        name = f"{self.name}_visits"
        if self.runner.live:
            classifier, settings = self._classifier(self.weights(own=False))
            punkt, nsp = PunktSplitter(self.parts["train"]["text"]), NspSplitter(model)
            cutting = cut_settings(model)
            with self.runner.journal(f"{self.name}_cuts", Inputs(cutting)) as cuts:
                self._visit(
                    name,
                    cutting | settings | {"threshold": THRESHOLDS[-1]},
                    classifier,
                    partial(all_methods, splitter=StoredCuts(nsp, cuts), punkt=punkt),
                    batch=nsp.token_budget // BUDGET_PER_TEXT,
                    seconds=partial(self._seconds, nsp),
                )
        return StoredSearch.of(self.runner.load(name))

    def controls(self, seed: int | None = None, methods: Methods = cheap_methods) -> StoredSearch:
        """The visits of `methods`, with the classifier that was trained from `seed`."""
        seed = self.seed if seed is None else seed
        name = f"{self.name}_controls_seed{seed}"
        if not self.runner.live:
            labels = self.runner.load(f"{self.name}_predictions").settings["labels"]
            return StoredSearch.of(self.runner.load(name), labels)
        weights = self.weights(seed, own=seed != self.seed)
        classifier, _ = self._classifier(weights)
        settings = {"encoder": self.encoder, "revision": classifier.revision}
        self._visit(
            name, settings | {"weights": weights, "seed": seed}, classifier, methods, batch=100
        )
        return StoredSearch.of(self.runner.load(name), classifier.labels)

    def _visit(
        self, name: str, settings: Record, classifier: Classifier, methods: Methods, **options: Any
    ) -> None:
        def visit(rows: list[Record]) -> list[Record]:
            found = methods([row["text"] for row in rows], classifier)
            return [
                to_record(row["label"], {m: found[m][n] for m in found}, classifier.labels)
                for n, row in enumerate(rows)
            ]

        jobs = self.parts["test"].to_list()[: self.count]
        self.runner.run(name, settings, jobs, visit, key=["row"], depends_on=methods, **options)

    def _classifier(self, weights: Path) -> tuple[ThesisClassifier, Record]:
        """The classifier, and the settings that name it."""
        classifier = ThesisClassifier.load(weights)
        classifier.memory = self.memory
        return classifier, {
            "encoder": classifier.encoder,
            "encoder_revision": classifier.revision,
            "weights": Path(weights),
            "seed": self.seed,
            "labels": classifier.labels,
        }

    def _seconds(self, splitter: NspSplitter) -> float:
        """For one text, from a full batch. The cost grows with the square of the length."""
        words = " ".join(["window"] * 30)  # about a thousand tokens to read
        splitter.scores(["The first call is slow."])
        tokens, started = splitter.tokens_read, time.perf_counter()
        splitter.scores([f"{n} {words}" for n in range(max(1, splitter.token_budget // 1000))])
        per_token = (time.perf_counter() - started) / (splitter.tokens_read - tokens)
        squared = fmean(len(text.split()) ** 2 for text in self.parts["test"]["text"])
        return per_token * TOKENS_PER_TEXT * squared / SQUARED_LENGTH


def cut_settings(model: str) -> Record:
    """Whatever ranks the gaps, the cuts are float32's; and no seed changes them."""
    return {"splitter": model, "revision": revision_of(model), "dtype": "float32", "seed": 0}
