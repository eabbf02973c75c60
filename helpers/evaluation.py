"""From visits to the thesis's measures at every threshold (notebook 09). Loads no model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from helpers.bfs import Result, SentenceResult, Visit
from helpers.metrics import thesis_metrics
from helpers.settings import DATA
from helpers.stored import Journal, Record

THRESHOLDS = tuple(step / 20 for step in range(20))
MEASURES = ("precision", "accuracy", "recall", "f1", "coverage")
VISITS = Path("results/opinosis_visits.jsonl")


@dataclass(frozen=True)
class StoredSearch:
    """The visits of an Opinosis run. Its results have word offsets, but no words."""

    rows: list[int]
    truth: list[str]
    results: dict[str, list[Result]]  # by method: plain, punkt, clauses, nsp
    settings: Record
    runs: list[Record]


def to_record(row: int, label: str, results: Mapping[str, Result], labels: Sequence[str]) -> Record:
    """One text's line: for each method, its visits as [start, end, label number, probability]."""
    return {"row": row, "label": labels.index(label)} | {
        method: [[v.start, v.end, labels.index(v.label), round(v.probability, 9)] for v in r.visits]
        for method, r in results.items()
    }


def from_record(record: Record, method: str, labels: Sequence[str], threshold: float) -> Result:
    """One method's result in a line that `to_record` made."""
    kind = SentenceResult if method in ("punkt", "clauses") else Result
    return kind((), tuple(Visit(a, b, labels[n], p) for a, b, n, p in record[method]), threshold)


def load_search(folder: Path = DATA) -> StoredSearch:
    """The run stored under `folder`; by default, the one that comes with the course."""
    journal = Journal.read(folder / VISITS)
    labels, threshold = journal.settings["labels"], journal.settings["threshold"]
    results = {
        method: [from_record(record, method, labels, threshold) for record in journal.records]
        for method in ("punkt", "clauses", "nsp")
    }
    plain = [Result((), result.visits[:1], threshold) for result in results["nsp"]]
    return StoredSearch(
        rows=[record["row"] for record in journal.records],
        truth=[labels[record["label"]] for record in journal.records],
        results={"plain": plain, **results},
        settings=journal.settings,
        runs=journal.runs,
    )


def sweep(
    results: Mapping[str, Sequence[Result]],
    truth: Sequence[str],
    thresholds: Sequence[float] = THRESHOLDS,
) -> pd.DataFrame:
    """One row for each method and threshold, with every measure and the number of texts."""
    table = []
    for method, searched in results.items():
        for threshold in thresholds:
            answers = [result.at(threshold) for result in searched]
            metrics = thesis_metrics(
                [answer.label == label for answer, label in zip(answers, truth, strict=True)],
                [answer.accepted for answer in answers],
            )
            measures = {name: getattr(metrics, name) for name in MEASURES}
            table.append(
                {"method": method, "threshold": threshold, **measures, "texts": len(truth)}
            )
    return pd.DataFrame(table)
