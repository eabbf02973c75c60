"""F1 for tagging, with bootstrap intervals over sentences (notebook 16)."""

import warnings

import numpy as np
from seqeval.metrics.sequence_labeling import get_entities

from helpers.statistics import interval, resamples

warnings.filterwarnings("ignore", "np.append", module="seqeval")  # meant for seqeval's authors

Tags = list[list[str]]


def named(labels: list[list[int]], tags: list[str]) -> Tags:
    """Label numbers as tags."""
    return [[tags[number] for number in sentence] for sentence in labels]


def counts(task: str, truth: Tags, predicted: Tags) -> np.ndarray:
    """For each sentence: right, predicted and true items. NER counts entities; others, words."""
    items = get_entities if task == "ner" else enumerate
    table = []
    for true_tags, found_tags in zip(truth, predicted, strict=True):
        true = set(items(true_tags))
        found = set(items(found_tags))
        table.append([len(true & found), len(found), len(true)])
    return np.array(table)


def f1(table: np.ndarray) -> float:
    """F1 from `counts`. With one tag a word it is the accuracy; with no item at all, NaN."""
    right, found, true = table.sum(axis=0)
    return float(2 * right / (found + true)) if found + true else np.nan


def resampled_f1(table: np.ndarray) -> np.ndarray:
    """F1 itself, then that of each resample. Tables of equal length get the same resamples."""
    return np.array([f1(draws[:, None] * table) for draws in resamples(len(table))])


def with_interval(values: np.ndarray) -> str:
    """A measurement and its interval, in points."""
    low, high = interval(100 * values)
    return f"{100 * values[0]:.1f} ({low:.1f} to {high:.1f})"


def compared(first: np.ndarray, second: np.ndarray) -> str:
    """A paired difference, and what it allows us to say."""
    points = 100 * (first - second)
    low, high = interval(points)
    verdict = "better" if low > 0 else "worse" if high < 0 else "a tie"
    return f"{points[0]:+.1f} ({low:+.1f} to {high:+.1f}): {verdict}"
