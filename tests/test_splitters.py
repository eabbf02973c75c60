import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import PunktSplitter, corpora, split_clauses


@pytest.mark.parametrize(
    "sentences",
    [
        ["We want wood, e.g. oak or pine.", "How much is it?"],
        ["Ask Dr. Who.", "He knows!", "Thanks"],
        ["no punctuation at all how much is it"],
        ["It is $3.50 each.", "Really?"],
        ["He said no.", "We left."],
    ],
)
def test_punkt_needs_no_download_and_knows_abbreviations(sentences, monkeypatch):
    monkeypatch.setattr("nltk.data.path", [])
    assert PunktSplitter()("  ".join(sentences)) == sentences


def test_punkt_learns_abbreviations_from_its_training_texts():
    text = "The frame is 4 cu. inches in size"
    assert len(PunktSplitter()(text)) == 2
    assert PunktSplitter([text, "It holds 9 cu. feet of air"] * 20)(text) == [text]


def test_punkt_finds_nothing_to_split_in_opinosis(opinosis):
    punkt = PunktSplitter(corpora.train_test(opinosis)["train"]["text"])
    assert {len(punkt(text)) for text in opinosis["text"]} == {1}


@pytest.mark.parametrize(
    "clauses",
    [
        ["The room was small,", "but clean", "and quiet ."],
        ["Great view ,", "sandy beach"],
        ["And it costs 1,000 or"],
    ],
)
def test_clauses_end_at_commas_and_start_at_conjunctions(clauses):
    assert split_clauses(" ".join(clauses)) == clauses


@given(
    st.lists(st.sampled_from(["a", ",", "b.", "and", "?", "Wow!(yes)", '"', "\u200b"]), min_size=1)
)
def test_rules_cut_only_between_words(words):
    for split in split_clauses, PunktSplitter():
        pieces = split("\n ".join(words))
        assert all(pieces) and " ".join(pieces) == " ".join(words)
