"""A search's visits, as they are stored and loaded. Loads no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from helpers.bfs import Result, SentenceResult, Visit
from helpers.evaluation import THRESHOLDS
from helpers.experiments.journal import Journal
from helpers.experiments.migration import latest
from helpers.files import Record
from helpers.settings import DATA

VISITS = Path("results/opinosis_visits.jsonl")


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
                if isinstance(stored, list | dict):
                    result = _loaded(method, stored, labels)
                    results.setdefault(method, []).append(result)
            # Every method's first visit is the whole text.
            results["plain"].append(Result((), result.visits[:1], THRESHOLDS[-1]))
        truth = [labels[record["label"]] for record in by_row.values()]
        return cls([*by_row], truth, results, journal.settings, journal.runs, journal.jobs)


def to_record(label: str, results: dict[str, Result], labels: Sequence[str]) -> Record:
    """One text's line: for each method, its visits as [start, end, label number, probability]."""
    record: Record = {"label": labels.index(label)}
    for method, result in results.items():
        if method in ("row", "label", "plain"):
            raise ValueError(f"The name {method!r} is taken. Give your method another.")
        visits = [
            [visit.start, visit.end, labels.index(visit.label), round(visit.probability, 9)]
            for visit in result.visits
        ]
        search = [isinstance(result, SentenceResult), result.threshold, sorted(result.ignore)]
        if search == _usual(method):
            record[method] = visits
        else:
            record[method] = {"visits": visits, "search": search}
    return record


def load_search(folder: Path = DATA) -> StoredSearch:
    """The latest Opinosis run under `folder`; by default, the one that comes with the course."""
    return StoredSearch.of(latest(Path(folder), VISITS.stem))


def _usual(method: str) -> list:
    """What bare visits imply: whether they are of sentences, the threshold, the ignored labels."""
    return [method in ("punkt", "clauses"), THRESHOLDS[-1], []]


def _loaded(method: str, stored: Any, labels: Sequence[str]) -> Result:
    if isinstance(stored, list):
        stored = {"visits": stored, "search": _usual(method)}
    by_sentences, threshold, ignore = stored["search"]
    visits = tuple(Visit(start, end, labels[n], p) for start, end, n, p in stored["visits"])
    return (SentenceResult if by_sentences else Result)((), visits, threshold, frozenset(ignore))
