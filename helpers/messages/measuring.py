"""How a model does on labelled messages (notebook 13)."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from helpers.bfs import Result
from helpers.files import Record
from helpers.messages.examples import fingerprints, label_list, labelled_texts
from helpers.messages.model import USES, Model
from helpers.statistics import exact_interval, paired_interval

CONFUSIONS, EXAMPLES = 10, 3


def evaluate_model(
    model: Model, texts: Sequence[str], labels: Sequence[str], out_of_scope: Collection[str] = ()
) -> Record:
    """Shares with their 95% intervals, for the model and for the whole text; and its mistakes.

    A row is out of scope if its label is in `out_of_scope`, or is filler to the model.
    """
    texts, labels = labelled_texts(texts, labels)
    outside = model.ignore.union(label_list(out_of_scope))
    truth = [None if label in outside else label for label in labels]
    results = model.classify(texts)
    wholes = replace(model, splits=False).classify(texts) if model.splits else results
    ours, whole = (
        [r.label == label for r, label in zip(found, truth, strict=True) if label]
        for found in (results, wholes)
    )
    overlap: Record = {}
    for use in USES:
        again = np.flatnonzero(np.isin(fingerprints(texts), list(model.known.get(use, ()))))
        overlap[f"in_{use}"] = len(again) if model.known else None
        overlap[f"{use}_examples"] = [texts[n] for n in again[:EXAMPLES]]
    return {
        "rows": len(texts),
        "out_of_scope": truth.count(None),
        "threshold": model.threshold,
        **_shares(results, truth),
        "whole": _shares(wholes, truth),
        "gain": float(np.mean(ours) - np.mean(whole)) if ours else None,
        "gain_interval": paired_interval(ours, whole) if ours else None,
        "classes": _classes(results, truth),
        "confusions": _confusions(results, truth, texts, labels),
        "unknown_labels": sorted(set(labels) - outside - set(model.classifier.labels)),
        **overlap,
    }


def _shares(results: Sequence[Result], truth: Sequence[str | None]) -> Record:
    right = np.array([r.label == label for r, label in zip(results, truth, strict=True)])
    accepted = np.array([result.accepted for result in results])
    inside = np.array([label is not None for label in truth])
    return _with_intervals(
        accuracy=right[inside].tolist(),
        precision=right[accepted].tolist(),
        coverage=accepted.tolist(),
        in_scope_coverage=accepted[inside].tolist(),
        out_of_scope_accepted=accepted[~inside].tolist(),
    )


def _with_intervals(**trials: list[bool]) -> Record:
    return {name: sum(some) / len(some) if some else None for name, some in trials.items()} | {
        "intervals": {n: exact_interval(sum(s), len(s)) if s else None for n, s in trials.items()},
        "counts": {name: [sum(some), len(some)] for name, some in trials.items()},
    }


def _classes(results: Sequence[Result], truth: Sequence[str | None]) -> Record:
    own: dict[str | None, list[Result]] = {}
    answered: dict[str | None, list[bool]] = {}
    for result, label in zip(results, truth, strict=True):
        own.setdefault(label, []).append(result)
        if result.accepted:
            answered.setdefault(result.label, []).append(result.label == label)
    return {
        name: _with_intervals(
            accuracy=[result.label == name for result in own.get(name, [])],
            precision=answered.get(name, []),
            coverage=[result.accepted for result in own.get(name, [])],
        )
        for name in sorted(filter(None, {*own, *answered}))
    }


def _confusions(
    results: Sequence[Result], truth: Sequence[str | None], texts: list[str], labels: list[str]
) -> list[Record]:
    """Wrong labels, and accepted out-of-scope rows; the most confident examples first."""
    wrong = [n for n, r in enumerate(results) if r.label != truth[n] and (truth[n] or r.accepted)]
    wrong.sort(key=lambda n: -results[n].probability)
    pairs = {n: (labels[n], results[n].label) for n in wrong}
    return [
        {"label": pair[0], "answer": pair[1], "count": count}
        | {"examples": [texts[n] for n in wrong if pairs[n] == pair][:EXAMPLES]}
        for pair, count in Counter(pairs.values()).most_common(CONFUSIONS)
    ]
