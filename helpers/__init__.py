"""The tuned and the shared code of the BERT course. docs/interface.md describes it."""

from typing import TYPE_CHECKING

from helpers.bfs import Result, Visit, search, search_sentences
from helpers.metrics import Metrics, thesis_metrics
from helpers.splitters import PunktSplitter, split_clauses

if TYPE_CHECKING:
    from helpers.classifier import ThesisClassifier
    from helpers.nsp import NspSplitter

__all__ = [
    "Metrics",
    "NspSplitter",
    "PunktSplitter",
    "Result",
    "ThesisClassifier",
    "Visit",
    "search",
    "search_sentences",
    "split_clauses",
    "thesis_metrics",
]

# These bring torch or flair with them, so they load on first use.
_HEAVY = {"NspSplitter": "helpers.nsp", "ThesisClassifier": "helpers.classifier"}


def __getattr__(name: str) -> type:
    from importlib import import_module

    if name not in _HEAVY:
        raise AttributeError(f"module 'helpers' has no attribute {name!r}")
    return getattr(import_module(_HEAVY[name]), name)
