"""The thesis's experiment: train once, search the test texts, keep every visit.

Notebooks 07, 09 and 10 run it at the larger scales. So do `make results`, and
`python -m helpers thesis` on any labelled file.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path

from datasets import Dataset, DatasetDict

from helpers import corpora
from helpers.bfs import Result, search, search_sentences
from helpers.classifier import ThesisClassifier, Training
from helpers.contracts import Classifier, Splitter
from helpers.evaluation import THRESHOLDS
from helpers.experiments.cuts import StoredCuts
from helpers.experiments.inputs import Inputs, code_in
from helpers.experiments.journal import Journal
from helpers.experiments.migration import trained_on
from helpers.experiments.runner import Runner
from helpers.experiments.visits import StoredSearch, to_record
from helpers.files import Record, read_description
from helpers.hub import revision_of
from helpers.nsp import NspSplitter
from helpers.settings import BERT_BASE, BERT_LARGE, PACKAGE
from helpers.splitters import MiddleSplitter, PunktSplitter, RandomSplitter, split_clauses

TEST_TEXTS = {"reduced": 400, "full": None}
HIGHEST = THRESHOLDS[-1]  # the visits at this threshold hold those at every lower one
FEW_TEXTS = 8  # are searched together on a CPU, so that the forecast comes early
MANY_TEXTS = 2048  # keep a GPU busy
# A training is too slow to be checked by repeating it, so its weights are tied to these files.
TRAINING_CODE = ("classifier.py", "flair_training.py", "word_vectors.py")

Found = dict[str, Sequence[Result]]  # by method, a result for each text


def cheap_methods(texts: list[str], classifier: Classifier) -> Found:
    """The controls of notebook 10, which cut without reading."""
    return {
        "clauses": search_sentences(texts, classifier, HIGHEST, split_clauses),
        "middle": search(texts, classifier, MiddleSplitter(), HIGHEST),
        "random": search(texts, classifier, RandomSplitter(), HIGHEST),
    }


def all_methods(
    texts: list[str], classifier: Classifier, splitter: Splitter, punkt: PunktSplitter
) -> Found:
    """Both baselines and the search."""
    return {
        "punkt": search_sentences(texts, classifier, HIGHEST, punkt),
        "clauses": search_sentences(texts, classifier, HIGHEST, split_clauses),
        "nsp": search(texts, classifier, splitter, HIGHEST),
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
        if (seed or rows) and not runner.live:
            raise ValueError(
                'The stored runs have seed 0 and our rows. For others, choose "reduced" or "full".'
            )
        self.runner = runner
        self.name = name
        self.seed = seed
        self.encoder = encoder
        self.count = TEST_TEXTS.get(runner.scale)  # of test texts to search; None is all
        self.training = Training()
        self.memory: dict | None = None  # word vectors that classifiers share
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
        code = [code_in(PACKAGE / file) for file in TRAINING_CODE]
        settings = {"encoder": self.encoder, "seed": seed}
        inputs = Inputs(settings, rows, code, SEED=self.seed, **choices)

        def usable(old: Record) -> bool:
            return self.training.ended(old["history"]) and trained_on(old, self._rows)

        def train(path: Path) -> None:
            texts, labels = rows["text"], [*rows["label"], *self.parts["test"]["label"]]
            print(f"Training on {len(texts):,} texts, until the loss stops falling.", flush=True)
            classifier = ThesisClassifier(labels, self.encoder, seed, training=self.training)
            classifier.memory = self.memory
            classifier.fit(texts, rows["label"])
            classifier.save(path, rows=len(texts), split=self.seed, run=self.runner.provenance())

        if not own:
            for runner in self.runner, Runner("quick", ""):
                found = runner.find(name, inputs, usable)
                if found:
                    return found
        return self.runner.keep(name, inputs, train, usable)

    def predictions(self, weights: Path) -> Journal:
        """The plain classifier's prediction for every test text."""
        name = f"{self.name}_predictions"
        if self.runner.live:
            classifier, settings = self._classifier(weights)

            def predict(rows: list[Record]) -> Iterator[Record]:
                table = classifier([row["text"] for row in rows])
                for row, probabilities in zip(rows, table, strict=True):
                    yield {
                        "label": classifier.labels.index(row["label"]),
                        "predicted": probabilities.argmax(),
                        "probability": round(float(probabilities.max()), 6),
                    }

            self.runner.run(
                name, settings, self.parts["test"], predict, key=["row"], batch=MANY_TEXTS
            )
        return self.runner.load(name)

    def search(self, model: str = BERT_LARGE) -> StoredSearch:
        """Both baselines and the NSP search, with the student's classifier or else the course's."""
        name = f"{self.name}_visits"
        if self.runner.live:
            classifier, settings = self._classifier(self.weights(own=False))
            cutting = cut_settings(model)
            settings = cutting | settings | {"threshold": HIGHEST}
            punkt = PunktSplitter(self.parts["train"]["text"])
            with self.runner.journal(f"{self.name}_cuts", Inputs(cutting)) as cuts:
                splitter = StoredCuts(NspSplitter(model), cuts)
                methods = partial(all_methods, splitter=splitter, punkt=punkt)
                self._visit(name, settings, classifier, methods)
        return StoredSearch.of(self.runner.load(name))

    def controls(self, seed: int | None = None, methods: Callable = cheap_methods) -> StoredSearch:
        """The visits of `methods`, with the classifier that was trained from `seed`."""
        seed = self.seed if seed is None else seed
        name = f"{self.name}_controls_seed{seed}"
        weights = self.weights(seed, own=seed != self.seed)
        if self.runner.live:
            classifier, _ = self._classifier(weights)
            settings = {
                "encoder": self.encoder,
                "revision": classifier.revision,
                "weights": weights,
                "seed": seed,
            }
            self._visit(name, settings, classifier, methods)
        return StoredSearch.of(self.runner.load(name), read_description(weights)["labels"])

    def _visit(
        self, name: str, settings: Record, classifier: ThesisClassifier, methods: Callable
    ) -> None:
        def visit(rows: list[Record]) -> Iterator[Record]:
            found = methods([row["text"] for row in rows], classifier)
            for n, row in enumerate(rows):
                results = {method: found[method][n] for method in found}
                yield to_record(row["label"], results, classifier.labels)

        jobs = self.parts["test"].to_list()[: self.count]
        batch = FEW_TEXTS if classifier.device.type == "cpu" else MANY_TEXTS
        self.runner.run(name, settings, jobs, visit, key=["row"], batch=batch, depends_on=methods)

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


def cut_settings(model: str) -> Record:
    """Whatever ranks the gaps, the cuts are float32's; and no seed changes them."""
    return {"splitter": model, "revision": revision_of(model), "dtype": "float32", "seed": 0}
