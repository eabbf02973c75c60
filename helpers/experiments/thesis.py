"""The stored part of the thesis's experiment: train once, search the test texts, keep every visit.

`helpers.Thesis` builds on it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from datasets import Dataset, DatasetDict

from helpers import corpora
from helpers.bfs import Result, search, search_sentences
from helpers.classifier import ThesisClassifier, Training
from helpers.contracts import Classifier, Remembered, Splitter
from helpers.devices import pick_device
from helpers.evaluation import THRESHOLDS
from helpers.experiments.cuts import StoredCuts, cuts_in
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
from helpers.statistics import shuffled

TEST_TEXTS = {"reduced": 400, "full": None}
HIGHEST = THRESHOLDS[-1]  # the visits at this threshold hold those at every lower one
FEW_TEXTS = 8  # are searched together on a CPU, so that the forecast comes early
MANY_TEXTS = 2048  # keep a GPU busy
# A training is too slow to be checked by repeating it, so its weights are tied to these files.
TRAINING_CODE = ("classifier.py", "flair_training.py", "word_vectors.py")
THE_COURSES = (0, None, None, BERT_BASE, BERT_LARGE)  # seed, rows, test, encoder and splitter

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


@dataclass
class ThesisRuns:
    """The runs on a corpus of the course, or on `rows` with the columns `text` and `label`.

    `seed` splits the rows, unless `test` is given. At `quick` scale, the course's runs are loaded.
    """

    runner: Runner
    name: str = "opinosis"
    seed: int = 0
    rows: Dataset | None = None
    test: Dataset | None = None
    count: int | None = None  # of test texts to search; None is what the scale says
    encoder: str = BERT_BASE
    splitter: str = BERT_LARGE
    training: Training = Training()
    memory: dict | None = None  # word vectors that classifiers share

    def __post_init__(self) -> None:
        choices = self.seed, self.rows, self.test, self.encoder, self.splitter
        if choices != THE_COURSES and not self.runner.live:
            raise ValueError(
                "The stored runs have seed 0, our rows and our models. For others, choose the "
                'scale "reduced" or "full".'
            )
        if self.count is not None and self.count < 1:
            raise ValueError(f"The count of test texts must be at least 1, not {self.count}.")
        self.count = self.count or TEST_TEXTS.get(self.runner.scale)
        self.batch = FEW_TEXTS if pick_device().type == "cpu" else MANY_TEXTS
        self._cuts: dict[str, int] = {}
        self._load_splitter = cache(partial(NspSplitter, self.splitter))

    @cached_property
    def parts(self) -> DatasetDict:
        """The training rows and the test rows, numbered in the column `row`."""
        rows = _numbered(self.rows or getattr(corpora, self.name)())
        if not self.test:
            return corpora.train_test(rows, self.seed)
        order = shuffled(range(len(self.test)), self.seed)  # so that any prefix is a fair sample
        return DatasetDict(train=rows, test=_numbered(self.test).select(order))

    def weights(self, seed: int | None = None, own: bool = True) -> Path:
        """A classifier for this split, trained if need be. Unless `own`, the course's will do."""
        seed = self.seed if seed is None else seed
        name = f"{self.name}_seed{seed}" if seed else self.name
        choices = {choice.upper(): value for choice, value in asdict(self.training).items()}
        rows = self.parts["train"][:] if self.runner.live else {}
        code = [code_in(PACKAGE / file) for file in TRAINING_CODE]
        settings = {"encoder": self.encoder, "seed": seed}
        classes = self.test and set(self.test["label"])  # the classifier has an output for each
        inputs = Inputs(settings, rows, classes, code, SEED=self.seed, **choices)

        def usable(old: Record) -> bool:
            same_rows = not self.test and trained_on(old, self.rows)
            return same_rows and self.training.ended(old["history"])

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

    def search(self) -> StoredSearch:
        """Both baselines and the NSP search, with the student's classifier or else the course's."""
        name = f"{self.name}_visits"
        if self.runner.live:
            classifier, settings = self._classifier(self.weights(own=False))
            settings = cut_settings(self.splitter) | settings | {"threshold": HIGHEST}
            punkt = PunktSplitter(self.parts["train"]["text"])
            with self.cutting() as splitter:
                methods = partial(all_methods, splitter=splitter, punkt=punkt)
                self._visit(name, settings, classifier, methods)
            self._compare_cuts()
        return StoredSearch.of(self.runner.load(name))

    def controls(self, seed: int | None = None) -> StoredSearch:
        """The visits of `cheap_methods`, with the classifier that was trained from `seed`."""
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
            self._visit(name, settings, classifier, cheap_methods)
        return StoredSearch.of(self.runner.load(name), read_description(weights)["labels"])

    @contextmanager
    def cutting(self) -> Iterator[StoredCuts]:
        """The thesis's splitter, with the cuts of this run. A larger scale stores the new ones."""
        name = f"{self.name}_cuts"
        with (
            self.runner.journal(name, Inputs(cut_settings(self.splitter)))
            if self.runner.live
            else nullcontext(self.runner.load(name))
        ) as journal:
            self._cuts |= cuts_in(journal)
            yield StoredCuts(
                self._load_splitter, self._cuts, journal if self.runner.finish else None
            )

    def _compare_cuts(self) -> None:
        """Another device should make the very same cuts. So each run checks our code for it."""
        if self.splitter == BERT_LARGE and not self.rows:
            ours = cuts_in(Runner("quick", "").load(f"{self.name}_cuts"))
            shared = ours.keys() & self._cuts.keys()
            equal = ours.items() & self._cuts.items()
            print(f"Of {len(shared):,} cuts that the course also made, {len(equal):,} are equal.")

    def _visit(self, name: str, settings: Record, model: Classifier, methods: Callable) -> None:
        classifier = Remembered(model)  # across all batches and methods

        def visit(rows: list[Record]) -> Iterator[Record]:
            found = methods([row["text"] for row in rows], classifier)
            for n, row in enumerate(rows):
                results = {method: found[method][n] for method in found}
                yield to_record(row["label"], results, classifier.labels)

        jobs = self.parts["test"].to_list()[: self.count]
        self.runner.run(name, settings, jobs, visit, key=["row"], batch=self.batch)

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


def _numbered(rows: Dataset) -> Dataset:
    return Dataset.from_dict({"row": range(len(rows)), **rows[:]})
