"""From visits to the thesis's measures at every threshold (notebooks 09 and 10). Loads no model."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from helpers.bfs import Result
from helpers.metrics import thesis_metrics
from helpers.statistics import interval, outcomes, resamples

THRESHOLDS = tuple(step / 20 for step in range(20))
FINE_THRESHOLDS = tuple(step / 40 for step in range(39))
MEASURES = ("precision", "accuracy", "recall", "f1", "coverage")


def sweep(
    results: Mapping[str, Sequence[Result]],
    truth: Sequence[str],
    thresholds: Sequence[float] = THRESHOLDS,
) -> pd.DataFrame:
    """One row for each method and threshold, with every measure and the number of texts."""
    table = []
    for method, searched in results.items():
        for threshold, *row in zip(thresholds, *outcomes(searched, truth, thresholds), strict=True):
            metrics = thesis_metrics(*row)
            measures = {name: getattr(metrics, name) for name in MEASURES}
            table.append(
                {"method": method, "threshold": threshold, **measures, "texts": len(truth)}
            )
    return pd.DataFrame(table)


def at_equal_coverage(
    results: Mapping[str, Sequence[Result]], truth: Sequence[str]
) -> pd.DataFrame:
    """Each method's mean risk, and its paired difference from "plain" with a 95% interval.

    The mean is over coverages from 30%, or from the lowest that every method reaches, to 100%.
    """
    tables = {name: outcomes(found, truth, FINE_THRESHOLDS) for name, found in results.items()}
    lowest = max(0.3, *(accepted[-1].mean() for _, accepted in tables.values()))
    draws, coverages = resamples(len(truth)), np.linspace(lowest, 1, 71) * len(truth)

    def mean_risk(correct: NDArray[np.bool_], accepted: NDArray[np.bool_]) -> NDArray[np.float64]:
        counts = zip(draws @ accepted[::-1].T, draws @ (accepted & ~correct)[::-1].T, strict=True)
        return np.array([np.interp(coverages, n, wrong / n.clip(1)).mean() for n, wrong in counts])

    risks = {name: mean_risk(*table) for name, table in tables.items()}
    rows = []
    for name, risk in risks.items():
        low, high = interval(difference := risk - risks["plain"])
        verdict = "better" if high < 0 else "worse" if low > 0 else "a tie"
        rows.append((name, risk[0], difference[0], low, high, verdict, lowest, len(truth)))
    columns = "method mean_risk against_plain low high verdict from_coverage texts"
    return pd.DataFrame(rows, columns=columns.split())
