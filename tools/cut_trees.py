"""Cut every Opinosis test text down to single words, and classify every piece.

It writes results/opinosis_trees.jsonl under HELPERS_RUNS. A stopped run goes on where it was.
No cut and no answer that the course has stored is computed again.
"""

from collections.abc import Iterator

import numpy as np

from helpers import NspSplitter, Result, ThesisClassifier, search
from helpers.contracts import Remembered
from helpers.experiments.cuts import StoredCuts
from helpers.experiments.inputs import Inputs
from helpers.experiments.runner import Runner
from helpers.experiments.thesis import HIGHEST, Thesis, cut_settings
from helpers.experiments.visits import to_record
from helpers.files import Record
from helpers.settings import BERT_LARGE

TEXTS_AT_ONCE = 4  # a stop loses no more than these


def main() -> None:
    course = Thesis(Runner("quick", ""))
    stored = course.search()
    jobs = course.parts["test"].to_list()
    classifier = Remembered(ThesisClassifier.load("opinosis"))
    labels = classifier.labels
    for job, result in zip(jobs, stored.results["nsp"], strict=True):
        for visit in result.visits:
            piece = " ".join(job["text"].split()[visit.start : visit.end])
            classifier.known[piece] = visit.probability * np.equal(labels, visit.label)

    runner = Runner("full", "python tools/cut_trees.py")
    with runner.journal("opinosis_cuts", Inputs(cut_settings(BERT_LARGE))) as journal:
        splitter = StoredCuts(NspSplitter(BERT_LARGE), journal)
        splitter.cuts |= StoredCuts(splitter, course.runner.load("opinosis_cuts")).cuts

        def grow(rows: list[Record]) -> Iterator[Record]:
            # A search that ignores every label accepts nothing, so it visits the whole tree.
            trees = search([row["text"] for row in rows], classifier, splitter, ignore=labels)
            for row, tree in zip(rows, trees, strict=True):
                yield to_record(row["label"], {"tree": Result((), tree.visits, HIGHEST)}, labels)

        runner.run(
            "opinosis_trees",
            stored.settings,
            jobs,
            grow,
            key=["row"],
            batch=TEXTS_AT_ONCE,
            recheck=False,
        )


if __name__ == "__main__":
    main()
