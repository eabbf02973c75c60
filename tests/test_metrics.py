import math

import pytest

from helpers import Result, Visit, thesis_metrics
from helpers.evaluation import sweep


def test_counts_and_ratios():
    correct = [True, True, True, False, True, False]
    metrics = thesis_metrics(correct, accepted=[True, True, True, True, False, False])
    assert (metrics.tp, metrics.fp, metrics.fn) == (3, 1, 2)
    ratios = (metrics.precision, metrics.accuracy, metrics.recall, metrics.f1, metrics.coverage)
    assert ratios == pytest.approx((3 / 4, 3 / 6, 3 / 5, 2 / 3, 4 / 6))


def test_an_empty_denominator_is_nan():
    silent = thesis_metrics([True], [False])
    assert math.isnan(silent.precision) and math.isnan(silent.f1)
    assert silent.accuracy == silent.recall == silent.coverage == 0
    assert math.isnan(thesis_metrics([], []).accuracy)


@pytest.mark.parametrize("accepted", [[True], [0.9, 0.2], [[True, False]]])
def test_anything_but_matching_booleans_is_refused(accepted):
    with pytest.raises(ValueError, match="one length|True or False"):
        thesis_metrics([True, False], accepted)


def test_the_sweep_follows_the_answer_as_it_changes_with_the_threshold():
    result = Result(("x", "y"), (Visit(0, 2, "wrong", 0.4), Visit(0, 1, "right", 0.7)), 0.95)
    table = sweep({"nsp": [result]}, ["right"], [0.4, 0.7, 0.9])
    assert list(table["accuracy"]) == [0, 1, 0]
    assert list(table["coverage"]) == [1, 1, 0]
