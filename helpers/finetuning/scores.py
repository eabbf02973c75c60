"""F1 for tagging, with bootstrap intervals over sentences (notebook 16)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from seqeval.metrics.sequence_labeling import get_entities

from helpers.statistics import interval, resamples

Tags = Sequence[Sequence[str]]


def counts(task: str, truth: Tags, predicted: Tags) -> NDArray[np.int64]:
    """For each sentence: right, predicted and true items. NER counts entities; others, words."""
    items = get_entities if task == "ner" else enumerate
    sets = [
        (set(items(list(t))), set(items(list(p)))) for t, p in zip(truth, predicted, strict=True)
    ]
    return np.array([[len(true & found), len(found), len(true)] for true, found in sets])


def f1(table: NDArray[np.int64]) -> float:
    """F1 from `counts`. With one tag a word it is the accuracy; with no item at all, NaN."""
    right, found, true = table.sum(axis=0)
    return float(2 * right / (found + true)) if found + true else float("nan")


def resampled_f1(table: NDArray[np.int64]) -> NDArray[np.float64]:
    """F1 itself, then that of each resample. Tables of equal length get the same resamples."""
    right, found, true = (resamples(len(table)) @ table).T
    with np.errstate(invalid="ignore"):  # a resample of few sentences may hold no name
        return 2 * right / (found + true)


def with_interval(values: NDArray[np.float64]) -> str:
    """A measurement and its interval, in points."""
    low, high = interval(values)
    return f"{100 * values[0]:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def compared(first: NDArray[np.float64], second: NDArray[np.float64]) -> str:
    """A paired difference, and what it allows us to say."""
    low, high = interval(first - second)
    verdict = "better" if low > 0 else "worse" if high < 0 else "a tie"
    return f"{100 * (first[0] - second[0]):+.1f} ({100 * low:+.1f} to {100 * high:+.1f}): {verdict}"
