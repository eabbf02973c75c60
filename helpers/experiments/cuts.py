"""What the thesis's two models said about a piece. It costs hours, so it is kept (notebook 09b)."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from helpers.bfs import Result
from helpers.contracts import cuts_of
from helpers.experiments.journal import Journal
from helpers.nsp import NspSplitter
from helpers.packed import batches
from helpers.splitters import GapSplitter
from helpers.words import words_of

BATCHES_PER_SAVE = 32  # minutes of work on a CPU; seconds on a GPU


def fingerprint(words: Sequence[str]) -> str:
    """A name for a piece that does not hold its text."""
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:16]


def cuts_in(journal: Journal) -> dict[str, int]:
    """Each stored cut, by the fingerprint of its piece."""
    return {line["piece"]: line["cut"] for line in journal.records}


def learn(
    result: Result, cuts: dict[str, int], answers: dict[str, np.ndarray], labels: list
) -> None:
    """Note every cut and every answer that a search's visits show."""
    ends: dict[int, int] = {}
    for visit in result.visits:
        # Only the best label is stored, and a search looks at no other.
        answers[result.text_of(visit)] = row = np.zeros(len(labels))
        row[labels.index(visit.label)] = visit.probability
        if visit.start in ends:  # a left half starts where its parent does
            parent = result.words[visit.start : ends[visit.start]]
            cuts[fingerprint(parent)] = visit.end - visit.start
        ends[visit.start] = visit.end


@dataclass
class LateClassifier:
    """Loads its model only when it is asked."""

    load: Callable[[], Callable]
    labels: Sequence[str]

    def __call__(self, texts: list[str]) -> np.ndarray:
        return self.load()(texts)


@dataclass
class StoredCuts(GapSplitter):
    """Loads its splitter only for pieces that `cuts` lacks, and adds them there and to `journal`.

    Only the cut is kept, so the scores are 0 at the cut and 1 elsewhere.
    """

    load: Callable[[], NspSplitter]
    cuts: dict[str, int]
    journal: Journal | None = None

    def scores(self, texts: Sequence[str]) -> list[np.ndarray]:
        pieces = words_of(texts)
        new = {fingerprint(words): words for words in pieces if len(words) > 1}
        self._cut([words for piece, words in new.items() if piece not in self.cuts])
        scores = []
        for words in pieces:
            elsewhere = np.arange(1, len(words)) != self.cuts.get(fingerprint(words))
            scores.append(elsewhere.astype(np.float32))
        return scores

    def _cut(self, pieces: list[list[str]]) -> None:
        """Cut them, and save after every few minutes of work."""
        if not pieces:
            return
        splitter = self.load()
        tokens = [len(words) ** 2 for words in pieces]  # about what the splitter has to read
        for rows in batches(tokens, BATCHES_PER_SAVE * splitter.token_budget):
            some = [pieces[row] for row in rows]
            cuts = dict(zip(map(fingerprint, some), cuts_of(splitter, some), strict=True))
            self.cuts |= cuts
            if self.journal:
                self.journal.add([{"piece": piece, "cut": cut} for piece, cut in cuts.items()])
