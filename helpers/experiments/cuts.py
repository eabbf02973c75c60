"""A splitter's cuts, kept on disk: they cost hours, and do not depend on the classifier."""

import hashlib
from collections.abc import Sequence

import numpy as np

from helpers.contracts import Splitter, cuts_of
from helpers.experiments.journal import Journal
from helpers.packed import batches
from helpers.splitters import GapSplitter
from helpers.words import words_of

BATCHES_PER_SAVE = 32  # minutes of work on a CPU; seconds on a GPU


def fingerprint(words: Sequence[str]) -> str:
    """A name for a piece that does not hold its text."""
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:16]


class StoredCuts(GapSplitter):
    """Asks `splitter` only about pieces that the journal lacks, and saves each answer.

    Only the cut is kept, so the scores are 0 at the cut and 1 elsewhere.
    """

    def __init__(self, splitter: Splitter, journal: Journal) -> None:
        self.splitter = splitter
        self.journal = journal
        self.tokens_per_save = BATCHES_PER_SAVE * getattr(splitter, "token_budget", 2048)
        self.cuts = {line["piece"]: line["cut"] for line in journal.records}

    def scores(self, texts: Sequence[str]) -> list[np.ndarray]:
        pieces = words_of(texts)
        self._cut(pieces)
        scores = []
        for words in pieces:
            elsewhere = np.arange(1, len(words)) != self.cuts.get(fingerprint(words))
            scores.append(elsewhere.astype(np.float32))
        return scores

    def _cut(self, pieces: list[list[str]]) -> None:
        """Cut those that are new, and save after every few minutes of work."""
        named = {fingerprint(words): words for words in pieces if len(words) > 1}
        new = [piece for piece in named if piece not in self.cuts]
        tokens = [len(named[piece]) ** 2 for piece in new]  # about what the splitter has to read
        for rows in batches(tokens, self.tokens_per_save):
            some = [new[row] for row in rows]
            cuts = cuts_of(self.splitter, [named[piece] for piece in some])
            self.cuts.update(zip(some, cuts, strict=True))
            self.journal.add([{"piece": piece, "cut": self.cuts[piece]} for piece in some])
