"""Words, as every splitter, classifier and search counts them: separated by white space."""

from collections.abc import Iterable
from typing import Any


def listed(values: Iterable[Any], what: str) -> list[Any]:
    """The values as a list. A string or a whole table would give letters or column names."""
    if isinstance(values, str):
        raise TypeError(f"Expected a list of {what}, not one string: write [{what[:-1]}].")
    if hasattr(values, "columns") or hasattr(values, "column_names"):
        raise TypeError(
            f'Expected {what}, not a table: pass one column, as in table["{what[:-1]}"].'
        )
    return list(values)


def labelled(texts: Iterable[str], labels: Iterable[Any]) -> tuple[list[str], list[Any]]:
    """Two lists of one length, in which no label is missing."""
    texts = listed(texts, "texts")
    labels = checked_labels(labels)
    if len(texts) != len(labels):
        raise ValueError(f"Got {len(texts)} texts but {len(labels)} labels.")
    return texts, labels


def checked_labels(labels: Iterable[Any]) -> list[Any]:
    """The labels as a list. A missing one is an error that names its position."""
    labels = listed(labels, "labels")
    for position, label in enumerate(labels):
        gap = not isinstance(label, str) and str(label) in ("None", "nan", "<NA>", "NaT")
        if gap or not str(label).strip():
            raise ValueError(f"The label at position {position} is missing: it is {label!r}.")
    return labels


def words_of(texts: Iterable[str]) -> list[list[str]]:
    """The words of each text. A blank text is an error that names its position."""
    result = []
    for position, text in enumerate(listed(texts, "texts")):
        if not isinstance(text, str):
            raise TypeError(f"The text at position {position} is {type(text).__name__}, not str.")
        if not text.strip():
            raise ValueError(f"The text at position {position} is blank.")
        result.append(text.split())
    return result
