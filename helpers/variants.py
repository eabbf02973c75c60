"""The thesis with one thing changed, beside the original (notebook 09b).

Like the command line, this joins all parts of the package.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from datasets import Dataset
from sklearn.base import clone

from helpers.bfs import Result, search
from helpers.classifier import ThesisClassifier
from helpers.contracts import Classifier, Remembered, Splitter
from helpers.evaluation import compare
from helpers.experiments.cuts import LateClassifier, learn
from helpers.experiments.runner import Runner, in_turn
from helpers.experiments.thesis import HIGHEST, THE_COURSES, ThesisRuns
from helpers.experiments.visits import StoredSearch
from helpers.files import write_whole
from helpers.messages.summaries import file_report
from helpers.messages.tables import Examples, read_examples
from helpers.plots import formats_of, render, report
from helpers.settings import BERT_BASE, BERT_LARGE

CORPORA = {"opinosis": "Opinosis", "window_shop": "Window shop"}  # those with a stored run
THRESHOLD = 0.7  # at which a table is read, as in notebook 10


class Thesis(ThesisRuns):
    """The thesis's experiment, to which you `add` variants. docs/variants.md describes it.

    `rows` is "opinosis", "window_shop", or a file, DataFrame or Dataset of labelled texts.
    With no `runner`, it loads the course's run if there is one, and else makes and stores its own.
    """

    def __init__(
        self,
        rows: Any = "opinosis",
        test: Any = None,
        count: int | None = None,
        *,
        seed: int = 0,
        runner: Runner | None = None,
        encoder: str = BERT_BASE,
        splitter: str = BERT_LARGE,
    ) -> None:
        name = "messages"
        if isinstance(rows, str) and rows in CORPORA:
            name, rows = rows, None
        rows, test = _read(rows), _read(test)
        # A notebook at `quick` scale downloads no corpus.
        self._wordless = name == "opinosis" and runner and not runner.live
        stored = (seed, rows, test, encoder, splitter) == THE_COURSES
        runner = runner or Runner("quick" if stored else "full", "helpers.Thesis")
        super().__init__(runner, name, seed, rows, test, count, encoder, splitter)
        self.corpus = CORPORA.get(name, "Own data")  # as the figures call it
        self._histories: dict[str, list] = {}

    @cached_property
    def stored(self) -> StoredSearch:
        """The run of the thesis's own methods."""
        return self.search()

    @cached_property
    def truth(self) -> list[str]:
        """The label of each test text."""
        return self.stored.truth[: self.count]

    @cached_property
    def texts(self) -> list[str]:
        """The test texts. Without the corpus, "17:0" stands for the first word of text 17."""
        if not self._wordless:
            return self.parts["test"]["text"][: len(self.truth)]
        texts = []
        for n, result in enumerate(self.stored.results["plain"][: self.count]):
            texts.append(" ".join(f"{n}:{word}" for word in range(result.visits[0].end)))
        return texts

    @cached_property
    def results(self) -> dict[str, list[Result]]:
        """For each name, one result a text: first the thesis's methods, then your variants."""
        return {name: self._with_words(found) for name, found in self.stored.results.items()}

    @cached_property
    def trees(self) -> list[Result]:
        """The whole trees that the course has stored, for the first so many texts."""
        if self.runner.live:
            return []
        stored = StoredSearch.of(self.runner.load(f"{self.name}_trees"))
        return self._with_words(stored.results["tree"])

    @cached_property
    def classifier(self) -> Remembered:
        """The thesis's classifier. It is loaded only for a piece that has no stored answer."""
        labels = self.stored.settings["labels"]
        load = cache(lambda: ThesisClassifier.load(self.weights(own=False)))
        classifier = Remembered(LateClassifier(load, labels))
        for result in self.trees + self.results["nsp"]:
            learn(result, self._cuts, classifier.known, labels)
        return classifier

    def add(
        self,
        name: str,
        *,
        splitter: Splitter | None = None,
        classifier: Any = None,
        order: str = "breadth",
    ) -> None:
        """Search the test texts, with the thesis's own choice for whatever is not given.

        A new classifier also gets a curve with no cutting, as "NAME, plain".
        """
        if name in self.stored.results:
            raise ValueError(
                f"The name {name!r} is one of the thesis's. Give your variant another."
            )
        # The stored trees answer for the first texts. The others take time, so we forecast it.
        free = 0 if splitter else len(self.trees)
        if self._wordless and (classifier is not None or free < len(self.texts)):
            raise ValueError(
                "This variant needs the words of Opinosis, which `quick` scale does not download. "
                f"Leave out the runner, or try only an order with count={len(self.trees)}."
            )
        if not splitter and free < len(self.texts):
            # One long text can take many minutes, so this cannot wait for a measured forecast.
            print(
                f"{free:,} of {len(self.texts):,} texts have a stored tree. What the others lack "
                "is cut and classified now, which can take hours on a CPU.",
                flush=True,
            )
        model = self.classifier  # this also learns the stored cuts
        if classifier is not None:
            model = Remembered(self._trained(classifier))

        found = []
        with self.cutting() as stored_cuts:
            for texts in chain([self.texts[:free]], in_turn(name, self.texts[free:], self.batch)):
                found += search(texts, model, splitter or stored_cuts, HIGHEST, order=order)

        self.results[name] = found
        self.results.pop(f"{name}, plain", None)  # of an earlier variant with this name
        self._histories.pop(name, None)
        if hasattr(classifier, "history"):
            self._histories[name] = classifier.history
        if classifier is not None:
            self.results[f"{name}, plain"] = [replace(one, visits=one.visits[:1]) for one in found]

    def table(self, against: str = "plain", threshold: float = THRESHOLD) -> pd.DataFrame:
        """A row for each name. Each measure has a paired difference, an interval and a verdict."""
        return compare(self.results, self.truth, against, threshold)

    def save(
        self,
        folder: str | Path,
        format: str | None = None,
        *,
        against: str = "plain",
        threshold: float = THRESHOLD,
        bands: bool = False,
        look: str | Path | None = None,
    ) -> None:
        """Write figures 5.2 to 5.5, the risk curve, their numbers, and the table."""
        folder = Path(folder).expanduser()
        formats = formats_of(format)
        texts = report.read_look(look, self.results)
        table = self.table(against, threshold)

        run = replace(self.stored, results=self.results, truth=self.truth)
        figures = report.thesis_figures(
            run, self.runner.folder, self.corpus, texts, bands, self._histories
        )
        figures["10_risk_coverage"] = report.risk_figure(
            run, table["mean risk"], against, texts, bands
        )
        for name, figure in figures.items():
            render(figure, name, folder, formats)

        # A line for each method and measure, so that it fits on a page.
        lines = table.stack(0, future_stack=True).reset_index(names=["method", "measure"])
        lines.insert(2, "against", against)
        lines.loc[lines["measure"] != "mean risk", "measure"] += f" at {threshold:g}"
        lines.to_csv(folder / "table.csv", index=False, float_format="%.6g")
        latex = lines.replace(np.nan, None).to_markdown(
            index=False, tablefmt="latex_booktabs", floatfmt=".3f"
        )
        write_whole(folder / "table.tex", f"{latex}\n".encode())

    def _with_words(self, results: Iterable[Result]) -> list[Result]:
        pairs = zip(results, self.texts, strict=False)  # as many as both have
        return [replace(result, words=tuple(text.split())) for result, text in pairs]

    def _trained(self, classifier: Any) -> Classifier:
        """One of ours as it is, or a copy of a scikit-learn estimator that we train."""
        if hasattr(classifier, "predict_proba"):
            train = self.parts["train"][:]
            estimator = clone(classifier).fit(train["text"], train["label"])
            return LateClassifier(lambda: estimator.predict_proba, estimator.classes_.tolist())
        knows_a_class = set(getattr(classifier, "labels", ())) & set(self.truth)
        if not knows_a_class or getattr(classifier, "history", None) == []:
            raise ValueError(
                "The classifier must be a scikit-learn estimator with `predict_proba`, or be "
                "trained already, with `labels` that are the classes of these texts."
            )
        return classifier


def _read(source: Any) -> Dataset | None:
    """The labelled rows of a file or a table, or those that `read_examples` gave."""
    if source is None:
        return None
    if not isinstance(source, Examples):
        source = read_examples(source)
        print(*file_report(source), sep="\n")
    return Dataset.from_dict({"text": source.texts, "label": source.labels})
