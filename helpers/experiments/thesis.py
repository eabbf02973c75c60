"""The thesis's experiment: train once, search the test texts, keep every visit.

Notebooks 07, 09 and 10 run it at the larger scales. So do `make results`, and
`python -m helpers thesis` on any labelled file.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import torch
from datasets import Dataset, DatasetDict

from helpers import corpora
from helpers.bfs import Result, search, search_sentences
from helpers.classifier import ThesisClassifier, Training
from helpers.contracts import Classifier, Splitter
from helpers.evaluation import THRESHOLDS
from helpers.experiments.cuts import StoredCuts
from helpers.experiments.journal import Journal
from helpers.experiments.recipe import agrees, recipe_of, short_hash
from helpers.experiments.runner import Runner
from helpers.experiments.visits import VISITS as VISITS
from helpers.experiments.visits import StoredSearch, to_record
from helpers.files import Record, digest
from helpers.hub import revision_of
from helpers.nsp import NspSplitter
from helpers.settings import BERT_BASE, BERT_LARGE, DATA
from helpers.splitters import MiddleSplitter, PunktSplitter, RandomSplitter, split_clauses

SEED = 0  # of the split, and of the classifier unless another is given
CUTS = Path("results/opinosis_cuts.jsonl")
CORPORA = {"opinosis": corpora.opinosis, "window_shop": corpora.window_shop}
TEST_TEXTS = {"reduced": 400, "full": None}
TOKENS_PER_TEXT = 2500  # about what the splitter reads in one search; only for the forecast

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
) -> list[dict[str, Result]]:
    """For each text, the result of both baselines and of the search, at the highest threshold."""
    by_method = zip(
        search_sentences(texts, classifier, THRESHOLDS[-1], punkt),
        search_sentences(texts, classifier, THRESHOLDS[-1], split_clauses),
        search(texts, classifier, splitter, THRESHOLDS[-1]),
        strict=True,
    )
    return [{"punkt": a, "clauses": b, "nsp": c} for a, b, c in by_method]


class Thesis:
    """The experiment on one of CORPORA, or on `rows` with the columns `row`, `text` and `label`.

    `seed` splits the rows. At `quick` scale, each method loads the course's stored run.
    """

    def __init__(
        self,
        runner: Runner,
        name: str = "opinosis",
        seed: int | None = None,
        rows: Dataset | None = None,
        encoder: str = BERT_BASE,
    ) -> None:
        self.runner, self.name, self.encoder = runner, name, encoder
        self.seed = SEED if seed is None else seed
        self.count = TEST_TEXTS.get(runner.scale)  # of test texts to search; None is all
        self.memory: dict[str, torch.Tensor] | None = None  # word vectors that classifiers share
        self.recipe: Record = {"SEED": self.seed}
        if rows is not None:
            self.recipe["rows"] = short_hash([list(rows["text"]), list(rows["label"])])
        if self.seed and not runner.live:
            raise ValueError(
                'The stored runs have seed 0. For another, choose "reduced" or "full".'
            )
        self._rows = rows

    @cached_property
    def parts(self) -> DatasetDict:
        load = corpora.opinosis if self.name == "opinosis" else CORPORA.get(self.name)
        rows = load() if load and self._rows is None else self._rows
        return corpora.train_test(rows, self.seed)

    def weights(self, seed: int | None = None, own: bool = True) -> Path:
        """A classifier for this split, trained if need be. Unless `own`, the course's will do."""
        seed = self.seed if seed is None else seed
        name = weights(self.name, DATA, seed).stem
        recipe = {k.upper(): v for k, v in asdict(Training()).items()} | self.recipe

        def fits(record: Record) -> bool:
            if "run" not in record:  # put here by hand
                return not self.seed
            if "rows" in recipe and "recipe" not in record:  # trained on one of CORPORA
                return False
            same = (record["seed"], record["encoder"]) == (seed, self.encoder)
            return (
                same and Training().ended(record["history"]) and agrees(record.get("recipe"), recipe)
            )

        def train(path: Path) -> None:
            texts, labels = self.parts["train"]["text"], self.parts["train"]["label"]
            print(f"Training on {len(texts):,} texts, until the loss stops falling.", flush=True)
            classifier = ThesisClassifier(
                [*labels, *self.parts["test"]["label"]], self.encoder, seed
            )
            classifier.memory = self.memory
            classifier.fit(texts, labels)
            classifier.save(path, rows=len(texts), run=self.runner.provenance(), recipe=recipe)

        folders = [] if own else [self.runner.folder, DATA]
        found = (self.runner.find(name, fits, folder) for folder in folders)
        return next(filter(None, found), None) or self.runner.keep(name, fits, train)

    def predictions(self, weights_file: Path) -> Journal:
        """The plain classifier's prediction for every test text."""
        name = f"{self.name}_predictions"
        if self.runner.live:
            classifier = self._classifier(weights_file)

            def predict(rows: list[Record]) -> list[Record]:
                table = classifier([row["text"] for row in rows])
                return [
                    {"label": classifier.labels.index(row["label"]), "predicted": p.argmax()}
                    | {"probability": round(float(p.max()), 6)}
                    for row, p in zip(rows, table, strict=True)
                ]

            self._run(name, self._settings(classifier, weights_file), None, predict, 2048)
        return self.runner.load(name)

    def search(self, model: str = BERT_LARGE) -> StoredSearch:
        """Both baselines and the NSP search, with the student's classifier or else the course's."""
        name = f"{self.name}_visits"
        if self.runner.live:
            punkt, nsp = PunktSplitter(self.parts["train"]["text"]), NspSplitter(model)
            classifier = self._classifier(weights_file := self.weights(own=False))
            # Whatever ranks the gaps, the cuts are float32's; and no seed changes them.
            revision, ranking = revision_of(model), str(nsp.dtype).split(".")[1]
            cutting = {"splitter": model, "revision": revision, "dtype": "float32", "seed": 0}
            settings = cutting | self._settings(classifier, weights_file)

            def visit(rows: list[Record]) -> list[Record]:
                with self.runner.journal(f"{self.name}_cuts", cutting, {}, ranking=ranking) as cuts:
                    texts = [row["text"] for row in rows]
                    found = all_methods(texts, classifier, StoredCuts(nsp, cuts), punkt)
                return _records(rows, found, classifier.labels)

            # On a GPU, all texts are searched together.
            batch, settings["threshold"] = nsp.token_budget // 8, THRESHOLDS[-1]
            self._run(name, settings, self.count, visit, batch, lambda: self._seconds(nsp))
        return StoredSearch.of(self.runner.load(name))

    def controls(self, seed: int | None = None, methods: Methods = cheap_methods) -> StoredSearch:
        """The visits of `methods`, with the classifier that was trained from `seed`."""
        seed = self.seed if seed is None else seed
        name = f"{self.name}_controls_seed{seed}"
        if not self.runner.live:
            labels = self.runner.load(f"{self.name}_predictions").settings["labels"]
            return StoredSearch.of(self.runner.load(name), labels)
        classifier = self._classifier(weights_file := self.weights(seed, own=seed != self.seed))
        settings = {"encoder": classifier.encoder, "revision": classifier.record["revision"]}
        settings |= {"weights_sha256": digest(weights_file), "seed": seed}

        def visit(rows: list[Record]) -> list[Record]:
            by_method = methods([row["text"] for row in rows], classifier)
            found = [{m: results[n] for m, results in by_method.items()} for n in range(len(rows))]
            return _records(rows, found, classifier.labels)

        self._run(name, settings, self.count, visit, 100, recipe=recipe_of(methods))
        return StoredSearch.of(self.runner.load(name), classifier.labels)

    def _run(
        self,
        name: str,
        settings: Record,
        count: int | None,
        compute: Callable[[list[Record]], list[Record]],
        batch: int,
        seconds: float | Callable[[], float] | None = None,
        recipe: Record | None = None,
    ) -> None:
        jobs, recipe = self.parts["test"].to_list()[:count], (recipe or {}) | self.recipe
        self.runner.run(
            name, settings, jobs, compute, key=["row"], batch=batch, seconds=seconds, recipe=recipe
        )

    def _classifier(self, weights_file: Path) -> ThesisClassifier:
        classifier = ThesisClassifier.load(weights_file)
        classifier.memory = self.memory
        return classifier

    def _settings(self, classifier: ThesisClassifier, weights_file: Path) -> Record:
        return {
            "encoder": classifier.encoder,
            "encoder_revision": classifier.revision,
            "weights_sha256": digest(weights_file),
            "seed": self.seed,
            "labels": classifier.labels,
        }

    def _seconds(self, splitter: NspSplitter) -> float:
        """For one text, from a full batch. The cost grows with the square of the length."""
        texts = [text.split() for text in self.parts["test"]["text"]]
        words = " ".join((texts[0] * 30)[:30])  # about a thousand tokens to read
        splitter.scores(["The first call is slow."])
        tokens, started = splitter.tokens_read, time.perf_counter()
        splitter.scores([f"{n} {words}" for n in range(max(1, splitter.token_budget // 1000))])
        per_token = (time.perf_counter() - started) / (splitter.tokens_read - tokens)
        against_opinosis = sum(len(text) ** 2 for text in texts) / len(texts) / 450
        return per_token * TOKENS_PER_TEXT * against_opinosis


def _records(
    rows: list[Record], found: Sequence[Mapping[str, Result]], labels: list[str]
) -> list[Record]:
    return [to_record(r["row"], r["label"], f, labels) for r, f in zip(rows, found, strict=True)]


def weights(corpus: str, folder: Path, seed: int = 0) -> Path:
    """Where the first classifier that is trained on `corpus` is kept under `folder`."""
    return (
        folder
        / "weights"
        / (f"{corpus}_seed{seed}.safetensors" if seed else f"{corpus}.safetensors")
    )


def own_or_committed(corpus: str, folder: Path) -> Path:
    """The weights that were trained under `folder`, or else those that come with the course."""
    return Thesis(Runner("quick", "", folder, finish=False), corpus).weights(own=False)


def train(
    corpus: str,
    folder: Path,
    command: str,
    seed: int | None = None,
    memory: dict[str, torch.Tensor] | None = None,
) -> ThesisClassifier:
    """`Thesis.weights` as one call."""
    thesis = Thesis(Runner("full", command, folder), corpus)
    thesis.memory = memory
    return thesis._classifier(thesis.weights(seed))


def classify_test(weights_file: Path, folder: Path, command: str) -> Journal:
    """`Thesis.predictions` as one call."""
    return Thesis(Runner("full", command, folder)).predictions(weights_file)


def search_test(
    count: int | None, folder: Path, scale: str, command: str, model: str = BERT_LARGE
) -> None:
    """`Thesis.search` as one call, on the first `count` test texts (None: all)."""
    thesis = Thesis(Runner("full", command, folder))
    thesis.count, thesis.runner.scale = count, scale
    thesis.search(model)
