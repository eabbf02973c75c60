"""The thesis's measures for a classifier that may decline to answer (notebook 09)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Metrics:
    """Three counts, and the ratios of them. A ratio with an empty denominator is NaN."""

    tp: int  # accepted and right
    fp: int  # accepted and wrong
    fn: int  # not accepted, whether right or wrong

    @property
    def precision(self) -> float:
        return _ratio(self.tp, self.tp + self.fp)

    @property
    def accuracy(self) -> float:
        return _ratio(self.tp, self.tp + self.fp + self.fn)

    @property
    def recall(self) -> float:
        return _ratio(self.tp, self.tp + self.fn)

    @property
    def f1(self) -> float:
        answered = self.tp + self.fp
        return 2 * self.tp / (self.tp + answered + self.fn) if answered else math.nan

    @property
    def coverage(self) -> float:
        return _ratio(self.tp + self.fp, self.tp + self.fp + self.fn)


def thesis_metrics(correct: ArrayLike, accepted: ArrayLike) -> Metrics:
    """Count the outcomes, given for each text whether its label is right and was accepted."""
    correct, accepted = np.asarray(correct), np.asarray(accepted)
    if correct.ndim != 1 or correct.shape != accepted.shape:
        raise ValueError(
            f"Expected two lists of one length, not shapes {correct.shape} and {accepted.shape}."
        )
    if not np.isin([correct, accepted], (0, 1)).all():
        raise ValueError("`correct` and `accepted` hold True or False for each text.")
    tp = int(np.logical_and(correct, accepted).sum())
    answered = int(accepted.sum())
    return Metrics(tp, fp=answered - tp, fn=len(accepted) - answered)


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan
