"""What a message's very words say about its class: TF-IDF and a linear machine (notebook 12).

A sentence vector blurs names and terms that the encoder never learned, such as "U-value".
"""

import re
import zlib
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from helpers.files import Record
from helpers.messages.training_rows import Example
from helpers.messages.units import UNSPACED

MAX_TERMS, MAX_CHARACTERS = 30_000, 2000  # that a model knows; of a text that are read
SAY = 2.0  # the machine's weight beside the classifier's logits; chosen on validation messages
_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")


def terms_of(text: str) -> list[int]:
    """The words, and every four letters in a row of each. As numbers: a model holds no text."""
    words = _WORD.findall(text[:MAX_CHARACTERS].casefold())
    letters = [f"<{word}>"[at : at + 4] for word in words for at in range(len(word) - 1)]
    return [zlib.crc32(term.encode()) for term in words + letters]


class Wording:
    """Gives each text a number for each label, to add to the classifier's logits."""

    def __init__(self, terms: np.ndarray, idf: np.ndarray, votes: np.ndarray) -> None:
        self.terms, self.idf = terms, idf
        self.votes = votes.astype(np.float32)  # (terms, labels), then a row of biases
        self.tf_idf = TfidfVectorizer(analyzer=terms_of, vocabulary=terms, sublinear_tf=True)
        if len(terms):  # rows of nothing but emoji have none, which scikit-learn refuses
            self.tf_idf.idf_ = idf

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if not len(self.terms):
            return self.votes[-1]
        return self.tf_idf.transform(texts) @ self.votes[:-1] + self.votes[-1]

    def tensors(self) -> Record:
        return {"terms": self.terms, "rarity": self.idf, "votes": self.votes.astype(np.float16)}


def fit_wording(examples: Sequence[Example], labels: list[str], ignore: Collection[str]) -> Wording:
    """It tells the classes apart, and has no opinion on what is filler."""
    texts = [text for text, label in examples if label not in ignore]
    truth = [labels.index(label) for _, label in examples if label not in ignore]
    rows_with = Counter(term for text in texts for term in dict.fromkeys(terms_of(text)))
    terms, rows = np.array(sorted(rows_with.most_common(MAX_TERMS)), int).reshape(-1, 2).T.copy()
    idf = (1 + np.log((1 + len(texts)) / (1 + rows))).astype(np.float32)
    wording = Wording(terms, idf, np.zeros((len(terms) + 1, len(labels)), np.float32))
    if rows_with and len(set(truth)) > 1:
        machine = LinearSVC(random_state=0, tol=1e-3).fit(wording.tf_idf.transform(texts), truth)
        votes = SAY * np.vstack([machine.coef_.T, machine.intercept_])
        if len(machine.classes_) == 2:  # scikit-learn then keeps only the second class's column
            votes = np.hstack([-votes, votes])
        wording.votes[:, machine.classes_] = votes.astype(np.float16)  # as they are saved
    return wording
