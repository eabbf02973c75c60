"""A search's visits, as they are stored and loaded. Loads no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from helpers.bfs import Result, SentenceResult, Visit
from helpers.evaluation import THRESHOLDS
from helpers.experiments.journal import Journal
from helpers.experiments.migration import latest
from helpers.files import Record
from helpers.settings import DATA

VISITS = Path("results/opinosis_visits.jsonl")
BY_SENTENCES = ("punkt", "clauses")  # the methods that `search_sentences` makes


@dataclass(frozen=True)
class StoredSearch:
    """The visits of a run. Its results have word offsets, but no words."""

    rows: list[int]
    truth: list[str]
    results: dict[str, list[Result]]  # by method, beginning with "plain"
    settings: Record
    runs: list[Record]
    planned: int = 0  # more than the rows, if the run was stopped

    @classmethod
    def of(cls, journal: Journal, labels: Sequence[str] = ()) -> "StoredSearch":
        labels = labels or journal.settings["labels"]
        by_row = {record["row"]: record for record in journal.records}
        results: dict = {"plain": []}
        for record in by_row.values():
            for method, stored in record.items():
                if isinstance(stored, list):
                    kind = SentenceResult if method in BY_SENTENCES else Result
                    visits = tuple(Visit(start, end, labels[n], p) for start, end, n, p in stored)
                    results.setdefault(method, []).append(kind((), visits, THRESHOLDS[-1]))
            # Every method's first visit is the whole text.
            results["plain"].append(Result((), visits[:1], THRESHOLDS[-1]))
        truth = [labels[record["label"]] for record in by_row.values()]
        return cls([*by_row], truth, results, journal.settings, journal.runs, journal.jobs)


def to_record(label: str, results: dict[str, Result], labels: Sequence[str]) -> Record:
    """One text's line: for each method, its visits as [start, end, label number, probability]."""
    record: Record = {"label": labels.index(label)}
    for method, result in results.items():
        record[method] = [
            [visit.start, visit.end, labels.index(visit.label), round(visit.probability, 9)]
            for visit in result.visits
        ]
    return record


def load_search(folder: Path = DATA) -> StoredSearch:
    """The latest Opinosis run under `folder`; by default, the one that comes with the course."""
    return StoredSearch.of(latest(Path(folder), VISITS.stem))
