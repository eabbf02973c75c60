"""How a model does on labelled messages (notebook 13)."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from helpers.files import Record
from helpers.messages.model import Model
from helpers.messages.training_rows import USES, fingerprint, label_list, labelled_texts
from helpers.statistics import exact_interval, paired_interval

CONFUSIONS, EXAMPLES = 10, 3


class Trial:
    """A model's answers beside the true labels. Each array has one value a row."""

    def __init__(self, model: Model, texts: list[str], truth: list[str | None]) -> None:
        """A truth of None marks a row that fits no class."""
        self.results = model.classify(texts)
        self.truth = np.array(truth, dtype=object)
        self.answers = np.array([result.label for result in self.results], dtype=object)
        self.accepted = np.array([result.accepted for result in self.results])
        self.inside = self.truth.astype(bool)
        self.right = self.answers == self.truth
        self.hits = self.right[self.inside]  # only of the rows in scope

    def shares(self) -> Record:
        return _with_intervals(
            accuracy=self.hits,
            precision=self.right[self.accepted],
            coverage=self.accepted,
            in_scope_coverage=self.accepted[self.inside],
            out_of_scope_accepted=self.accepted[~self.inside],
        )

    def shares_of(self, label: str) -> Record:
        own = self.truth == label
        precision = own[self.accepted & (self.answers == label)]
        return _with_intervals(
            accuracy=self.right[own], precision=precision, coverage=self.accepted[own]
        )


def evaluate_model(
    model: Model, texts: Sequence[str], labels: Sequence[str], out_of_scope: Collection[str] = ()
) -> Record:
    """Shares with their 95% intervals, for the model and for the whole text; and its mistakes.

    A row is out of scope if its label is in `out_of_scope`, or is filler to the model.
    """
    texts, labels = labelled_texts(texts, labels)
    outside = model.ignore.union(label_list(out_of_scope))
    truth = [None if label in outside else label for label in labels]
    trial = Trial(model, texts, truth)
    whole = Trial(replace(model, splits=False), texts, truth) if model.splits else trial
    classes = set(labels) - outside
    found = {
        "rows": len(texts),
        "out_of_scope": truth.count(None),
        "threshold": model.threshold,
        **trial.shares(),
        "whole": whole.shares(),
        "gain": float(trial.hits.mean() - whole.hits.mean()) if classes else None,
        "gain_interval": paired_interval(trial.hits, whole.hits) if classes else None,
        "classes": {
            label: trial.shares_of(label)
            for label in sorted(classes.union(trial.answers[trial.accepted]))
        },
        "confusions": _confusions(trial, texts, labels),
        "unknown_labels": sorted(classes.difference(model.classifier.labels)),
    }
    for use in USES:
        again = [text for text in texts if fingerprint(text) in model.known.get(use, ())]
        found[f"in_{use}"] = len(again) if model.known else None
        found[f"{use}_examples"] = again[:EXAMPLES]
    return found


def _with_intervals(**trials: NDArray) -> Record:
    found: Record = {"intervals": {}, "counts": {}}
    for name, some in trials.items():
        right, total = int(some.sum()), len(some)
        found[name] = right / total if total else None
        found["intervals"][name] = exact_interval(right, total) if total else None
        found["counts"][name] = [right, total]
    return found


def _confusions(trial: Trial, texts: list[str], labels: list[str]) -> list[Record]:
    """Wrong labels, and accepted out-of-scope rows; the most confident examples first."""
    wrong = np.flatnonzero(~trial.right & (trial.inside | trial.accepted))
    pairs = defaultdict(list)
    for n in sorted(wrong, key=lambda n: -trial.results[n].probability):
        pairs[labels[n], trial.answers[n]].append(texts[n])
    found = [
        {"label": label, "answer": answer, "count": len(some), "examples": some[:EXAMPLES]}
        for (label, answer), some in pairs.items()
    ]
    return sorted(found, key=lambda one: -one["count"])[:CONFUSIONS]
