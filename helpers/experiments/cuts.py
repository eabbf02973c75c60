"""A splitter's cuts, kept on disk: they cost hours, and do not depend on the classifier."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from helpers.contracts import Splitter
from helpers.experiments.journal import Journal
from helpers.splitters import GapSplitter
from helpers.words import words_of

BATCHES_PER_SAVE = 32  # minutes of work on a CPU; a whole level of the search on a GPU


def fingerprint(words: Sequence[str]) -> str:
    """A name for a piece that does not hold its text."""
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:16]


class StoredCuts(GapSplitter):
    """Asks `splitter` only about pieces that the journal lacks, and saves each answer.

    Only the cut is kept, so the scores are 0 at the cut and 1 elsewhere.
    """

    def __init__(self, splitter: Splitter, journal: Journal) -> None:
        self.splitter, self.journal = splitter, journal
        self.cuts: dict[str, int] = {line["piece"]: line["cut"] for line in journal.records}

    def scores(self, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        pieces = [(fingerprint(words), words) for words in words_of(texts)]
        enough = BATCHES_PER_SAVE * getattr(self.splitter, "token_budget", 2048)
        missing, tokens = {}, 0
        for piece, words in pieces:
            if piece not in self.cuts and len(words) > 1:
                missing[piece] = " ".join(words)
                tokens += len(words) ** 2  # about what the splitter has to read
            if tokens >= enough:
                self._cut(missing)
                missing, tokens = {}, 0
        if missing:
            self._cut(missing)
        return [
            (np.arange(1, len(words)) != self.cuts.get(piece)).astype(np.float32)
            for piece, words in pieces
        ]

    def _cut(self, texts: dict[str, str]) -> None:
        for piece, scores in zip(texts, self.splitter.scores([*texts.values()]), strict=True):
            self.cuts[piece] = int(np.argmin(scores)) + 1
        self.journal.add([{"piece": piece, "cut": self.cuts[piece]} for piece in texts])
