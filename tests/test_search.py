import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import search, search_sentences, split_clauses


def noise(text, size, levels):
    """Repeatable numbers for a text, from so few levels that ties are common."""
    return np.random.default_rng(zlib.crc32(text.encode())).integers(1, levels, size)


class Classifier:
    labels = ["a", "b", "filler"]

    def __init__(self):
        self.calls = []

    def __call__(self, texts):
        self.calls.append(texts)
        weights = np.array([noise(text, 3, 5) ** 2 for text in texts])
        return weights / weights.sum(axis=1, keepdims=True)


class Splitter:
    def __init__(self):
        self.calls = []

    def scores(self, texts):
        self.calls.append(texts)
        return [noise(text, len(text.split()) - 1, 4) for text in texts]


class Table:
    """Gives label "a" the listed probability, and any other text 0.5."""

    labels = ["a", "b"]

    def __init__(self, table):
        self.table = table

    def __call__(self, texts):
        return [[self.table.get(t, 0.5), 1 - self.table.get(t, 0.5)] for t in texts]


def reference(text, threshold, ignore=(), max_visits=None, order="breadth"):
    words, seen = text.split(), []
    queue = [(0, len(words), 0)]  # each with its parent's probability
    while queue and len(seen) != max_visits:
        best = max(queue, key=lambda entry: entry[2])
        start, end, _ = queue.pop(queue.index(best) if order == "best" else 0)
        p = Classifier()([piece := " ".join(words[start:end])])[0]
        seen.append((start, end, Classifier.labels[p.argmax()], p.max()))
        if p.max() >= threshold and seen[-1][2] not in ignore:
            return seen, seen[-1], True
        if end - start > 1:
            cut = start + 1 + Splitter().scores([piece])[0].argmin()
            halves = [(start, cut, p.max()), (cut, end, p.max())]
            queue = halves + queue if order == "depth" else queue + halves
    return (
        seen,
        max((v for v in seen if v[2] not in ignore), key=lambda v: v[3], default=None),
        False,
    )


text = st.lists(st.sampled_from([*"pqrs", "t,", "and"]), min_size=1, max_size=12).map(" ".join)
texts = st.lists(text, max_size=5)
thresholds = st.floats(0, 1) | st.sampled_from([1 / 3, 2 / 3, 16 / 18, 1.0])
ignores = st.sampled_from([(), ("filler",), ("a", "filler")])
limits = st.none() | st.integers(1, 8)
orders = st.sampled_from(["breadth", "depth", "best"])


@given(texts, thresholds, ignores, limits, orders)
def test_search_equals_the_reference(texts, threshold, ignore, limit, order):
    results = search(texts, Classifier(), Splitter(), threshold, ignore, limit, order)
    for text, result in zip(texts, results, strict=True):
        seen, best, accepted = reference(text, threshold, ignore, limit, order)
        start, end, label, probability = best or (0, None, None, 0)
        assert [(v.start, v.end, v.label, v.probability) for v in result.visits] == seen
        assert (result.label, result.probability, result.accepted) == (label, probability, accepted)
        assert result.piece == " ".join(text.split()[start:end])


@given(texts, thresholds, thresholds, ignores, limits, orders)
def test_one_search_answers_for_every_lower_threshold(texts, one, other, ignore, limit, order):
    low, high = sorted([one, other])
    for run in (
        lambda t: search(texts, Classifier(), Splitter(), t, ignore, limit, order),
        lambda t: search_sentences(texts, Classifier(), t, split_clauses),
    ):
        assert [result.at(low) for result in run(high)] == run(low)


@given(st.integers(1, 14), st.integers(0, 99), thresholds, limits)
def test_each_model_gets_one_call_a_level_and_none_past_the_answer(length, seed, threshold, limit):
    words = [f"{seed}.{n}" for n in range(length)]
    classifier, splitter = Classifier(), Splitter()
    [result] = search([" ".join(words)], classifier, splitter, threshold, max_visits=limit)

    tree = [visit[:2] for visit in reference(" ".join(words), 2, max_visits=limit)[0]]
    levels = {}
    for start, end in tree:
        depth = sum(a <= start and end <= b for a, b in tree)
        levels.setdefault(depth, []).append(" ".join(words[start:end]))
    last = result.text_of(result.visits[-1])
    needed = [levels[n] for n in range(1, next(n for n in levels if last in levels[n]) + 1)]
    assert classifier.calls == needed
    pieces = sum(needed, [])
    parents = [piece for piece in pieces if " " in piece][: len(pieces) // 2]
    assert sum(splitter.calls, []) == [piece for piece in parents if len(piece.split()) > 2]
    assert len(splitter.calls) < len(needed)


def test_texts_share_calls():
    splitter = Splitter()
    search([f"{n} q r s t u" for n in range(50)], Classifier(), splitter, 1.0)
    assert len(splitter.calls[0]) == 50
    assert len(splitter.calls) <= 4


@pytest.mark.parametrize("order", ["breadth", "depth", "best"])
def test_every_order_fills_its_batches_and_reads_each_piece_once(order):
    classifier = Classifier()
    results = search([f"{n} q r q r" for n in range(50)], classifier, Splitter(), 1.0, order=order)
    pieces = {result.text_of(visit) for result in results for visit in result.visits}
    assert sorted(sum(classifier.calls, [])) == sorted(pieces)
    assert len(classifier.calls) <= 9  # the visits of one text


def test_results_do_not_depend_on_how_many_texts_run_at_once(monkeypatch):
    many = [f"{n} q r s" for n in range(7)]
    together = search(many, Classifier(), Splitter(), 0.8)
    monkeypatch.setattr("helpers.bfs.TEXTS_AT_ONCE", 3)
    assert search(many, Classifier(), Splitter(), 0.8) == together


def test_one_word_is_classified_and_never_split():
    [result] = search(["hello"], Table({}), None, 0.9)
    assert (result.piece, result.accepted, len(result.visits)) == ("hello", False, 1)


def test_a_higher_threshold_needs_a_new_search():
    with pytest.raises(ValueError, match="Search again for 0.6"):
        search(["p q"], Classifier(), Splitter(), 0.5)[0].at(0.6)


def test_the_baseline_takes_the_best_sentence_not_the_first_to_pass():
    table = Table({"One here.": 0.8, "Two here.": 0.9})
    [result] = search_sentences(["One here. Two here."], table, 0.7)
    assert (result.piece, result.probability, result.accepted) == ("Two here.", 0.9, True)
    assert [(v.start, v.end) for v in result.visits] == [(0, 4), (0, 2), (2, 4)]


def test_the_baseline_falls_back_on_a_sentence_as_the_thesis_says():
    table = Table({"One here. Two here.": 0.65, "Two here.": 0.6})
    [result] = search_sentences(["One here. Two here."], table, 0.7)
    assert (result.piece, result.accepted) == ("Two here.", False)
    assert result.at(0.65).piece == "One here. Two here."


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"texts": ["p q", " \u00a0\n"]}, ValueError, "position 1 is blank"),
        ({"texts": ["p", None]}, TypeError, "position 1 is NoneType"),
        ({"texts": "p q"}, TypeError, "not one string"),
        ({"threshold": 50}, ValueError, "from 0 to 1"),
        ({"threshold": float("nan")}, ValueError, "from 0 to 1"),
        ({"ignore": ["Filler"]}, ValueError, "no such label"),
        ({"order": "first"}, ValueError, "one of breadth, depth, best"),
        ({"max_visits": 0}, ValueError, "at least 1"),
        ({"classifier": Table({"p q r": float("nan")})}, ValueError, "NaN"),
        ({"classifier": type("C", (Table,), {"labels": ["a"]})({})}, ValueError, "shape"),
        ({"splitter": type("S", (), {"scores": lambda _, t: [[0, 1, 2]]})()}, ValueError, "n - 1"),
    ],
)
def test_bad_input_names_its_cause(arguments, error, message):
    good = {"texts": ["p q r"], "classifier": Table({}), "splitter": Splitter(), "threshold": 1}
    with pytest.raises(error, match=message):
        search(**good | arguments)


def test_a_sentence_splitter_must_keep_the_words():
    with pytest.raises(ValueError, match="changed the words"):
        search_sentences(["p, q"], Table({}), 0.9, lambda text: text.split(","))


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("from helpers import search; import helpers.plots.curves", ["torch", "transformers"]),
        ("from helpers import NspSplitter", ["flair", "matplotlib", "datasets"]),
    ],
)
def test_heavy_packages_load_only_when_needed(code, absent):
    report = f"; import sys; print([name for name in {absent} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code + report], text=True) == "[]\n"
