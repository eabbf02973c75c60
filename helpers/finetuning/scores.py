"""F1 for tagging, with bootstrap intervals over sentences (notebook 16)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from seqeval.metrics.sequence_labeling import get_entities

Tags = Sequence[Sequence[str]]
RESAMPLES = 2000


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
    size = len(table)
    draws = np.random.default_rng(0).multinomial(size, [1 / size] * size, RESAMPLES)
    right, found, true = (np.vstack([np.ones(size), draws]) @ table).T
    return 2 * right / (found + true)


def interval(values: NDArray[np.float64]) -> tuple[float, float]:
    """The middle 95% of the resamples, which follow the measurement itself in `values`."""
    low, high = np.percentile(values[1:], [2.5, 97.5])
    return float(low), float(high)


def with_interval(values: NDArray[np.float64]) -> str:
    """A measurement and its interval, in points."""
    low, high = interval(values)
    return f"{100 * values[0]:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def compared(first: NDArray[np.float64], second: NDArray[np.float64]) -> str:
    """A paired difference, and what it allows us to say."""
    low, high = interval(first - second)
    verdict = "better" if low > 0 else "worse" if high < 0 else "a tie"
    return f"{100 * (first[0] - second[0]):+.1f} ({100 * low:+.1f} to {100 * high:+.1f}): {verdict}"
