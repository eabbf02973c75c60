"""What a message's very words say about its class: TF-IDF and a linear machine (notebook 12).

A sentence vector blurs names and terms that the encoder never learned, such as "U-value".
"""

import re
import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from helpers.messages.embedding import Vectors
from helpers.messages.examples import Example
from helpers.messages.units import UNSPACED

MAX_TERMS, MAX_CHARACTERS = 30_000, 2000  # that a model knows; of a text that are read
SAY = 2.0  # the machine's weight beside the classifier's logits; chosen on validation messages
_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")


def terms_of(text: str) -> Counter[int]:
    """The words, and every four letters in a row of each. As numbers: a model holds no text."""
    words = _WORD.findall(text[:MAX_CHARACTERS].casefold())
    letters = [f"<{word}>"[at : at + 4] for word in words for at in range(len(word) - 1)]
    return Counter(zlib.crc32(term.encode()) for term in words + letters)


@dataclass(frozen=True, eq=False)
class Wording:
    """Gives each text a number for each label, to add to the classifier's logits."""

    terms: NDArray[np.int64]  # sorted
    rarity: Vectors  # the inverse document frequency of each
    votes: Vectors  # (terms, labels), then a row of biases

    def __call__(self, texts: Sequence[str]) -> Vectors:
        return self.tf_idf([*map(terms_of, texts)]) @ self.votes[:-1] + self.votes[-1]

    def tf_idf(self, bags: Sequence[Counter[int]]) -> csr_matrix:
        """One row of length 1 for each text, or of length 0 if no term is known."""
        rows = np.repeat(np.arange(len(bags)), [len(bag) for bag in bags])
        terms, counts = np.array([x for bag in bags for x in bag.items()], int).reshape(-1, 2).T
        known = np.isin(terms, self.terms)
        rows, columns = rows[known], np.searchsorted(self.terms, terms[known])
        values = (1 + np.log(counts[known])) * self.rarity[columns]
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        return csr_matrix((values, (rows, columns)), (len(bags), len(self.terms)), np.float32)

    def tensors(self) -> dict[str, NDArray[Any]]:
        return vars(self) | {"votes": self.votes.astype(np.float16)}

    @classmethod
    def of(cls, tensors: dict[str, NDArray[Any]]) -> "Wording":
        return cls(tensors["terms"], tensors["rarity"], tensors["votes"].astype(np.float32))


def fit_wording(examples: Sequence[Example], labels: list[str], ignore: Collection[str]) -> Wording:
    """It tells the classes apart, and has no opinion on what is filler."""
    from sklearn.svm import LinearSVC  # a slow import

    number = {label: n for n, label in enumerate(labels) if label not in ignore}
    bags = [terms_of(text) for text, label in examples if label in number]
    common = Counter(term for bag in bags for term in bag).most_common(MAX_TERMS)
    terms, rows = np.array(sorted(common), np.int64).reshape(-1, 2).T.copy()
    rarity = (1 + np.log((1 + len(bags)) / (1 + rows))).astype(np.float32)
    wording = Wording(terms, rarity, np.zeros((len(terms) + 1, len(labels)), np.float32))
    if len(number) > 1 and common:
        truth = [number[label] for _, label in examples if label in number]
        machine = LinearSVC(random_state=0, tol=1e-3).fit(wording.tf_idf(bags), truth)
        votes = SAY * np.vstack([machine.coef_.T, machine.intercept_])
        votes = np.hstack([-votes, votes]) if len(number) == 2 else votes
        wording.votes[:, machine.classes_] = votes.astype(np.float16)
    return wording
