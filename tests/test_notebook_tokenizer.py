"""The tokenizer written in notebook 01 gives the library's ids."""

import unicodedata
from types import ModuleType

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

from helpers.settings import BERT_BASE, ROOT

AWKWARD = {
    "empty": "",
    "blank": " \t\r\n",
    "accents": "café cafe\u0301 našo hišo Bundesausbildungsförderungsgesetz İß",
    "chinese": "这家餐厅,它的牛肉面、window窗户\uf900\U00020000。",
    "kana and hangul": "窓はいくらですか 창문은 얼마입니까",
    "control": "a\x00b\x07c\x7fd\ufffde\ue000f",
    "control that Python calls white space": "a\x0bb\x0cc\x1cd\x1fe\x85f",
    "zero width": "\ufeffwin\u200bdow \u200b win\u00addow \u200d\u202e",
    "spaces": "no\u00a0break\u2009thin\u3000wide\u2028line\u2029paragraph",
    "emoji": "👍 thanks👍 ❤️ 👩‍👩‍👧 🇸🇮",
    "symbols": "$5+€6=<b>^_^`~ “it’s”—¿no?… ##ing",
    "special tokens": "[CLS] a[SEP]b [MASK] [PAD] [UNK]",
    "longest word": "a" * 100,
    "too long a word": "a" * 101,
    "length counts characters": "é" * 100,
    "length counts after cleaning": "a\u200b" * 100,
    "huge word": "window" * 2000,
}


def is_settled(char):
    """The library's Unicode tables are older than Python's, so they differ on newer marks."""
    category = unicodedata.category(char)
    return category not in ("Cn", "Cs") and category == unicodedata.ucd_3_2_0.category(char)


characters = st.one_of(
    st.sampled_from(sorted(set("".join(AWKWARD.values())))),
    st.characters(max_codepoint=0xFFFF).filter(is_settled),
    st.characters(min_codepoint=0x1F300, max_codepoint=0x1F64F),
)
fragments = st.one_of(
    st.text(characters, max_size=8),
    st.sampled_from([" ", "window", "un", "ing", "##", "[SEP]"]),
    st.integers(95, 105).map(lambda length: "a" * length),
)
texts = st.lists(fragments, max_size=10).map("".join)


@pytest.fixture(scope="module")
def ours():
    module = ModuleType("notebook_tokenizer")
    for cell in nbformat.read(ROOT / "notebooks/01_tokenization.ipynb", as_version=4).cells:
        if "tokenizer" in cell.metadata.get("tags", []):
            exec(cell.source, vars(module))
    return module


@pytest.fixture(scope="module", params=[BERT_BASE, "google-bert/bert-base-multilingual-cased"])
def library(request):
    # In the notebook, a typed "[SEP]" stays text.
    return AutoTokenizer.from_pretrained(request.param, split_special_tokens=True)


@pytest.fixture(scope="module")
def vocabulary(library):
    return library.get_vocab()


@pytest.fixture(scope="module")
def disagreements(ours, library, vocabulary):
    def find(texts):
        expected = library(texts, verbose=False)["input_ids"]
        return [
            text
            for text, ids in zip(texts, expected, strict=True)
            if ours.encode(text, None, vocabulary)[0] != ids
        ]

    return find


def test_every_opinosis_row(disagreements, opinosis):
    assert disagreements(list(opinosis["text"])) == []


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_text(disagreements, name):
    assert disagreements([AWKWARD[name]]) == []


@settings(derandomize=True, deadline=None, max_examples=200)
@given(text=texts)
def test_generated_text(disagreements, text):
    assert disagreements([text]) == []


@settings(derandomize=True, deadline=None, max_examples=50)
@given(pairs=st.lists(st.tuples(texts, texts), min_size=1, max_size=3))
def test_padded_batch_of_pairs(ours, library, vocabulary, pairs):
    firsts, seconds = map(list, zip(*pairs, strict=True))
    expected = library(firsts, seconds, padding=True, return_token_type_ids=True, verbose=False)
    assert ours.encode_batch(pairs, vocabulary) == dict(expected)


def test_each_character_splits_words_as_in_the_library(ours):
    """Compares words, because ids would hide a mistake behind [UNK]."""
    backend = AutoTokenizer.from_pretrained(BERT_BASE).backend_tokenizer
    # Chinese ranges start and end at multiples of 16, so this meets both sides of every edge.
    edges = {chr(code) for code in range(0x20000, 0x32000) if code % 16 in (0, 15)}
    edges |= set("\u4dbf\u4dc0\u9fff\ufaff")
    settled = set(filter(is_settled, map(chr, range(0x20000))))
    wrong = []
    for char in sorted(settled | edges):
        cleaned = backend.normalizer.normalize_str(f"a{char}b")
        words = [word for word, _ in backend.pre_tokenizer.pre_tokenize_str(cleaned)]
        if ours.split_words(f"a{char}b") != words:
            wrong.append(f"U+{ord(char):04X}")
    assert wrong == []
