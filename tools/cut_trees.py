"""Cut every Opinosis test text down to single words, with the thesis's bert-large.

The cuts go to HELPERS_RUNS as they are made, so a stopped run goes on where it was.
"""

from helpers import NspSplitter, corpora
from helpers.experiments.cuts import StoredCuts
from helpers.experiments.inputs import Inputs
from helpers.experiments.runner import Runner
from helpers.experiments.thesis import cut_settings
from helpers.settings import BERT_LARGE

PIECES_AT_ONCE = 64  # a few minutes of work on a CPU


def main() -> None:
    runner = Runner("full", "python tools/cut_trees.py")
    level = list(corpora.train_test(corpora.opinosis())["test"]["text"])
    with runner.journal("opinosis_cuts", Inputs(cut_settings(BERT_LARGE))) as journal:
        splitter = StoredCuts(NspSplitter(BERT_LARGE), journal)
        while level:
            halves = []
            for start in range(0, len(level), PIECES_AT_ONCE):
                pieces = [text for text in level[start : start + PIECES_AT_ONCE] if " " in text]
                for left, right in splitter.split(pieces):
                    halves += [left, right]
            level = halves
            print(f"{len(journal.records):,} cuts; {len(level):,} pieces next", flush=True)


if __name__ == "__main__":
    main()
