"""From visits to the thesis's measures at every threshold (notebooks 09 and 10). Loads no model."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from helpers.bfs import Result
from helpers.metrics import thesis_metrics
from helpers.statistics import interval, outcomes, resamples

THRESHOLDS = tuple(step / 20 for step in range(20))  # the thesis's: 0, 0.05, ... 0.95
FINE_THRESHOLDS = tuple(step / 40 for step in range(39))  # 0, 0.025, ... 0.95
MEASURES = ("precision", "accuracy", "recall", "f1", "coverage")
LOWEST_COVERAGE = 0.3  # few methods answer fewer texts, even at the highest threshold
COVERAGES = 71  # points at which a risk curve is read: 30%, 31%, ... 100%

Results = Mapping[str, Sequence[Result]]  # for each method, one result a text


def sweep(
    results: Results, truth: Sequence[str], thresholds: Sequence[float] = THRESHOLDS
) -> pd.DataFrame:
    """One row for each method and threshold, with every measure and the number of texts."""
    rows = []
    for method, found in results.items():
        correct, accepted = outcomes(found, truth, thresholds)  # both (thresholds, texts)
        for step, threshold in enumerate(thresholds):
            metrics = thesis_metrics(correct[step], accepted[step])
            measures = {name: getattr(metrics, name) for name in MEASURES}
            rows.append({"method": method, "threshold": threshold, **measures, "texts": len(truth)})
    return pd.DataFrame(rows)


def at_equal_coverage(results: Results, truth: Sequence[str]) -> pd.DataFrame:
    """Each method's mean risk, and its paired difference from "plain" with a 95% interval.

    The mean is over coverages from 30%, or from the lowest that every method reaches, to 100%.
    """
    # The highest threshold first, so that coverage rises from row to row.
    falling = FINE_THRESHOLDS[::-1]
    tables = {method: outcomes(found, truth, falling) for method, found in results.items()}
    least_reached = [accepted[0].mean() for _, accepted in tables.values()]
    lowest = max(LOWEST_COVERAGE, *least_reached)
    # Each value is the measurement itself, followed by its resamples.
    risks = {method: _mean_risks(*table, lowest) for method, table in tables.items()}

    rows = []
    for method, risk in risks.items():
        difference = risk - risks["plain"]  # paired: both were measured on the same resamples
        low, high = interval(difference)
        verdict = "better" if high < 0 else "worse" if low > 0 else "a tie"
        rows.append((method, risk[0], difference[0], low, high, verdict, lowest, len(truth)))
    columns = "method mean_risk against_plain low high verdict from_coverage texts"
    return pd.DataFrame(rows, columns=columns.split())


def _mean_risks(correct: np.ndarray, accepted: np.ndarray, lowest: float) -> np.ndarray:
    """One method's mean risk in each resample, from two tables of shape (thresholds, texts)."""
    texts = accepted.shape[1]
    draws = resamples(texts)  # (resamples, texts): how often each text is drawn
    # A text that is drawn twice counts twice, so this product counts in all resamples at once.
    answers = draws @ accepted.T  # (resamples, thresholds)
    mistakes = draws @ (accepted & ~correct).T
    risks = mistakes / answers.clip(min=1)  # no answer, no risk

    # Methods reach a coverage at different thresholds, so we read between each curve's points.
    grid = np.linspace(lowest, 1, COVERAGES)
    curves = zip(answers / texts, risks, strict=True)
    return np.array([np.interp(grid, coverage, risk).mean() for coverage, risk in curves])
