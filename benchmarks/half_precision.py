"""Does half precision keep float32's cuts? On pieces that the Opinosis search cut.

It measures the spreads that the margins in helpers/nsp.py are derived from. Where the hardware
lacks a precision, its rounding is emulated. Run it with PYTHONPATH=tests.
"""

import argparse
import random
from contextlib import nullcontext

import numpy as np
import torch
from standin import Rounding

from helpers import NspSplitter
from helpers.corpora import opinosis
from helpers.devices import describe, fastest_dtype
from helpers.experiments.visits import load_search
from helpers.nsp import MARGINS, close_calls
from helpers.settings import BERT_LARGE

SAMPLED_TEXTS = 800


def stored_pieces() -> list[str]:
    """The pieces of three words or more that the search of the first texts cut, shuffled."""
    stored = load_search()
    corpus = list(opinosis()["text"])
    pieces = []
    for row, result in zip(stored.rows[:SAMPLED_TEXTS], stored.results["nsp"], strict=False):
        words = corpus[row].split()
        parents = [visit for visit in result.visits if visit.end - visit.start > 1]
        were_cut = parents[: len(result.visits) // 2]
        pieces += [" ".join(words[one.start : one.end]) for one in were_cut]
    distinct = [piece for piece in dict.fromkeys(pieces) if len(piece.split()) > 2]
    return random.Random(0).sample(distinct, len(distinct))


def rough_scores(model: str, dtype: torch.dtype, pieces: list[str]) -> list[np.ndarray]:
    """The scores in half precision, with no gap scored again."""
    splitter = NspSplitter(model, dtype=dtype)
    splitter.margin = -1
    emulated = splitter.device.type == "cpu" and fastest_dtype(splitter.device) != dtype
    print(f"{dtype}, {'emulated' if emulated else 'native'}, on {describe(splitter.device)}")
    with Rounding() if emulated else nullcontext():
        return splitter.scores(pieces)


def compare(rough: list[np.ndarray], exact: list[np.ndarray], margin: float) -> None:
    errors, spreads = [], []
    moved = wrong = again = 0
    for ours, right in zip(rough, exact, strict=True):
        errors += list(abs(ours - right))
        spreads.append(np.ptp([*(ours - right), 0]))  # a gap that is scored again has no error
        close = close_calls(ours, margin)
        again += close.sum()
        moved += ours.argmin() != right.argmin()
        wrong += np.where(close, right, ours).argmin() != right.argmin()
    print(
        f"  {len(exact)} pieces, {len(errors)} gaps: median error {np.median(errors):.4f}, "
        f"largest {max(errors):.4f}, widest spread {max(spreads):.4f}.\n"
        f"  Rounding moves {moved} cuts. With the margin of {margin} it moves {wrong}, and "
        f"{again / len(errors):.1%} of the gaps are scored again.",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=BERT_LARGE)
    parser.add_argument("--pieces", type=int, default=80)
    arguments = parser.parse_args()
    pieces = stored_pieces()[: arguments.pieces]
    exact = NspSplitter(arguments.model, dtype=torch.float32).scores(pieces)
    for dtype, margin in MARGINS.items():
        compare(rough_scores(arguments.model, dtype, pieces), exact, margin)


if __name__ == "__main__":
    main()
