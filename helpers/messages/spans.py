"""Weigh every likely way to cut a text, and find each intent with its words (notebook 12)."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from helpers.bfs import Result, Span, Visit
from helpers.contracts import (
    Classifier,
    Splitter,
    check_threshold,
    ignored_labels,
    probabilities_of,
    scores_of,
)
from helpers.messages.units import check_texts
from helpers.splitters import GapSplitter
from helpers.words import words_of

LEAST_WEIGHT = 0.02  # a less likely span is not read
# Both chosen on the validation messages of notebook 12.
TEMPERATURE = 1.5
LISTED = 0.2  # the probability from which an intent is listed
TEXTS_AT_ONCE = 256


class NoSplitter(GapSplitter):
    """Sees no seam anywhere, so that `weigh_spans` reads each text whole."""

    def check(self, texts: Sequence[str]) -> None:
        """The same limits as with the one-pass splitter."""
        check_texts(texts)

    def scores(self, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        return [np.full(len(words) - 1, np.inf, dtype=np.float32) for words in words_of(texts)]


@dataclass(frozen=True, repr=False)
class SpanResult(Result):
    """Its visits are the spans that were read, longest first. No threshold changes them."""

    findings: tuple[Visit, ...] = ()  # labels on separate words, surest first

    @property
    def answer(self) -> Visit | None:
        return self.findings[0] if self.findings else None

    def at(self, threshold: float) -> Self:
        """The same answer, accepted or not at another threshold."""
        check_threshold(threshold)
        return replace(self, threshold=threshold)

    def intents(self, listed: float | None = None) -> list[Self]:
        """One result for each finding that is probable enough, in the order of the text."""
        # By default, what is accepted is always listed.
        bar = min(LISTED, self.threshold) if listed is None else listed
        found = sorted((f for f in self.findings if f.probability >= bar), key=lambda f: f.start)
        return [replace(self, findings=(finding,)) for finding in found]


def weigh_spans(
    texts: Iterable[str],
    classifier: Classifier,
    splitter: Splitter,
    threshold: float = 0.5,
    ignore: Collection[str] = (),
    temperature: float = TEMPERATURE,
) -> list[SpanResult]:
    """For each text, the label that is most probable at some word, over all likely cuts.

    The splitter's scores must be minus the logits of a seam, as OnePassSplitter's are.
    """
    check_threshold(threshold)
    ignored = ignored_labels(classifier, ignore)
    words, results = words_of(texts), []
    if hasattr(splitter, "check"):
        splitter.check([" ".join(text) for text in words])
    for first in range(0, len(words), TEXTS_AT_ONCE):
        batch = words[first : first + TEXTS_AT_ONCE]
        scores = scores_of(splitter, [" ".join(text) for text in batch])
        spans = [likely_spans(row, temperature) for row in scores]
        pieces = [
            " ".join(text[a:b]) for text, some in zip(batch, spans, strict=True) for a, b in some
        ]
        rows = iter(probabilities_of(classifier, pieces))
        for text, weights in zip(batch, spans, strict=True):
            table = np.array([next(rows) for _ in weights])
            visits = tuple(
                Visit(*span, classifier.labels[row.argmax()], float(row.max()))
                for span, row in zip(weights, table, strict=True)
            )
            findings = findings_of(weights, table, classifier.labels, ignored)
            results.append(SpanResult(tuple(text), visits, threshold, ignored, findings))
    return results


def likely_spans(scores: ArrayLike, temperature: float = TEMPERATURE) -> dict[Span, float]:
    """Each likely piece, longest first, and the probability of seams at its ends and none inside.

    The pieces between the seams of probability above a half are always among them.
    """
    seams = np.exp(-np.logaddexp(0, np.asarray(scores, dtype=float) / temperature))
    inner = [(int(gap) + 1, float(seams[gap])) for gap in np.flatnonzero(seams >= LEAST_WEIGHT)]
    edges = [(0, 1.0), *inner, (len(seams) + 1, 1.0)]
    weights = {}
    for n, (start, opens) in enumerate(edges):
        uncut, covers = opens, opens > 0.5  # `covers`: no likelier-than-not seam passed yet
        for m in range(n + 1, len(edges)):
            end, closes = edges[m]
            if uncut * closes >= LEAST_WEIGHT or (covers and closes > 0.5):
                weights[start, end] = max(uncut * closes, LEAST_WEIGHT)
            uncut, covers = uncut * (1 - closes), covers and closes <= 0.5
            if uncut < LEAST_WEIGHT and not covers:
                break
    return dict(sorted(weights.items(), key=lambda item: (item[0][0] - item[0][1], item[0])))


def findings_of(
    weights: dict[Span, float],
    table: NDArray[np.float64],
    labels: Sequence[str],
    ignore: Collection[str],
) -> tuple[Visit, ...]:
    """Average the spans over each stretch of words, then pick labels, surest first."""
    allowed = [number for number, label in enumerate(labels) if label not in ignore]
    if not allowed:
        return ()
    spans = list(weights)
    stretch = {edge: n for n, edge in enumerate(sorted({edge for s in spans for edge in s}))}
    votes = table * np.array(list(weights.values()))[:, None]  # (spans, labels)
    owns = [slice(stretch[start], stretch[end]) for start, end in spans]
    sums = np.zeros((len(stretch) - 1, len(labels)))
    covering: list[list[int]] = [[] for _ in sums]
    for number, own in enumerate(owns):
        sums[own] += votes[number]
        for numbers in covering[own]:
            numbers.append(number)
    shares = (sums / sums.sum(axis=1, keepdims=True))[:, allowed]  # (stretches, allowed labels)

    found: dict[int, Visit] = {}
    taken = np.zeros(len(sums), dtype=bool)
    for n in np.argsort(-shares.max(axis=1), kind="stable"):
        label = allowed[shares[n].argmax()]
        best = max(covering[n], key=lambda number: votes[number, label])
        if label not in found and not taken[owns[best]].any():
            start, end = spans[best]
            found[label] = Visit(start, end, labels[label], float(shares[n].max()))
            taken[owns[best]] = True
    return tuple(found.values())
