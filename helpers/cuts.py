"""A splitter's cuts, kept on disk: they cost hours, and do not depend on the classifier."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from helpers.contracts import Splitter
from helpers.splitters import GapSplitter
from helpers.stored import Journal
from helpers.words import words_of


def fingerprint(words: Sequence[str]) -> str:
    """A name for a piece that does not hold its text."""
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:16]


class StoredCuts(GapSplitter):
    """Asks `splitter` only about pieces that the journal lacks, and saves each answer.

    Only the cut is kept, so the scores are 0 at the cut and 1 elsewhere.
    """

    def __init__(self, splitter: Splitter, journal: Journal, save_every: int = 32) -> None:
        self.splitter, self.journal, self.save_every = splitter, journal, save_every
        self.cuts: dict[str, int] = {line["piece"]: line["cut"] for line in journal.records}

    def scores(self, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        pieces = [(fingerprint(words), words) for words in words_of(texts)]
        missing = list({key: w for key, w in pieces if key not in self.cuts and w[1:]}.items())
        for start in range(0, len(missing), self.save_every):
            batch = dict(missing[start : start + self.save_every])
            scores = self.splitter.scores([" ".join(words) for words in batch.values()])
            cuts = {key: int(np.argmin(s)) + 1 for key, s in zip(batch, scores, strict=True)}
            self.journal.add([{"piece": key, "cut": cut} for key, cut in cuts.items()])
            self.cuts.update(cuts)
        return [
            (np.arange(1, len(w)) != self.cuts.get(key)).astype(np.float32) for key, w in pieces
        ]
