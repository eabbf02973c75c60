from itertools import compress, pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import weigh_spans
from helpers.messages import spans
from helpers.messages.spans import NoSplitter, likely_spans

scores = st.lists(st.floats(-8, 8) | st.sampled_from([0, np.inf, -np.inf]), max_size=6)


class Keywords:
    """Each word votes for the label that it spells, or else for filler."""

    labels = ["a", "b", "filler"]

    def __call__(self, texts):
        votes = np.array([[text.split().count(x) + 0.01 for x in "ab-"] for text in texts])
        return votes / votes.sum(axis=1, keepdims=True)


class Given:
    def __init__(self, row):
        self.row = np.array(row, dtype=float)

    def scores(self, texts):
        return [self.row for _ in texts]


def by_every_way_to_cut(row):
    seams, weights = 1 / (1 + np.exp(np.array(row, dtype=float))), {}
    for cut in product([False, True], repeat=len(row)):
        edges = [0, *compress(range(1, len(row) + 1), cut), len(row) + 1]
        for span in pairwise(edges):
            weights[span] = weights.get(span, 0) + np.where(cut, seams, 1 - seams).prod()
    return weights


@given(scores)
def test_a_spans_weight_is_the_probability_of_all_ways_to_cut_that_hold_it(row):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spans, "LEAST_WEIGHT", 1e-9)
        weights = likely_spans(row, temperature=1)
    for span, expected in by_every_way_to_cut(row).items():
        assert weights.get(span, 0) == pytest.approx(expected, abs=1e-6)


@given(st.lists(st.floats(-2, 6) | st.just(0.0), max_size=60))
def test_every_word_is_read_however_unsure_the_splitter_is(row):
    read = {word for start, end in likely_spans(row) for word in range(start, end)}
    assert read == set(range(len(row) + 1))


def test_each_intent_comes_with_its_words_in_the_order_of_the_text():
    cuts = Given([9, -30, 9, -30, 9, 9])
    [result] = weigh_spans(["b - - - a a a"], Keywords(), cuts, 0.9, ignore="filler")
    assert (result.label, result.piece, result.accepted) == ("a", "a a a", True)
    found = [(intent.label, intent.piece, intent.accepted) for intent in result.intents()]
    assert found == [("b", "b -", False), ("a", "a a a", True)]
    assert len(result.at(0.1).intents(listed=0.9)) == 1
    assert result.at(0.4).intents()[0].accepted and not result.at(1).accepted


def test_an_unsure_cut_mixes_the_whole_and_the_halves():
    [result] = weigh_spans(["a -"], Keywords(), Given([0]), ignore=["filler"])
    whole, half = Keywords()(["a -", "a"])[:, 0]
    assert result.probability == pytest.approx((whole + half) / 2)
    assert result.piece == "a" and [(v.start, v.end) for v in result.visits][0] == (0, 2)


def test_one_piece_is_one_intent_and_one_label_is_listed_once():
    [torn] = weigh_spans(["a b"], Keywords(), NoSplitter())
    [twice] = weigh_spans(["a - a"], Keywords(), Given([-30, -30]), ignore=["filler"])
    assert len(torn.intents()) == len(twice.intents()) == 1
    assert torn.probability == pytest.approx(Keywords()(["a b"]).max())


def test_filler_is_never_the_answer():
    [result] = weigh_spans(["- -"], Keywords(), Given([0]), ignore=["filler"])
    assert result.label != "filler" and not result.accepted and result.intents() == []


def test_texts_do_not_affect_each_other(monkeypatch):
    texts = ["a b -", "b b a", "- - a", "a b -", "- b -"]
    alone = [weigh_spans([text], Keywords(), Given([1, -1]))[0] for text in texts]
    monkeypatch.setattr(spans, "TEXTS_AT_ONCE", 2)
    assert weigh_spans(iter(texts), Keywords(), Given([1, -1])) == alone
    assert weigh_spans([], Keywords(), NoSplitter()) == []
