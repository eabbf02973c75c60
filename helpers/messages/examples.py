"""What labelled messages must be like to train on, and which are held out. Loads no model."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from helpers.messages.limits import check_texts
from helpers.words import labelled

MAX_HELD_OUT = 2000  # enough to choose a threshold; the rest is better spent on training

Example = tuple[str, str]  # text, label


def labelled_texts(texts: Iterable[str], labels: Iterable[str]) -> tuple[list[str], list[str]]:
    """Two lists of one length, of texts that a model takes and of labels that are strings."""
    texts, labels = labelled(texts, labels)
    check_texts(texts)
    if not texts:
        raise ValueError("There are no rows, and so no class.")
    if odd := [label for label in labels if not isinstance(label, str)]:
        raise TypeError(f"Labels are strings, not {type(odd[0]).__name__}: use str(label).")
    return texts, labels


def label_list(labels: Collection[str]) -> list[str]:
    """One label or several, as a list."""
    return [labels] if isinstance(labels, str) else list(labels)


def distinct_examples(
    texts: Sequence[str], labels: Sequence[str], filler: Collection[str] = ()
) -> list[Example]:
    """Each pair once, in an order that looks random and does not depend on the file's."""
    texts, labels = labelled_texts(texts, labels)
    pairs = {(" ".join(text.split()), label) for text, label in zip(texts, labels, strict=True)}
    counts = Counter(label for _, label in pairs)
    if len(counts) < 2:
        raise ValueError(
            f"The rows have only one class, {labels[0]!r}. A classifier needs at least two."
        )
    if unknown := sorted(set(filler) - set(counts)):
        raise ValueError(f"The filler class {unknown[0]!r} is not among {sorted(counts)[:20]}.")
    if set(counts) <= set(filler):
        raise ValueError("Every class is filler, so there would be no answer to give.")
    return sorted(pairs, key=lambda pair: (hashlib.sha256(pair[0].encode()).digest(), pair))


def hold_out(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """Rows to train on, and a quarter to measure on. Every class keeps a row to train on."""
    # The encoder is blind to case, so "Hi" in one part and "hi" in the other would be a leak.
    copies: dict[str, list[Example]] = {}
    for example in examples:
        copies.setdefault(_plain(example[0]), []).append(example)
    left, wanted = Counter(label for _, label in examples), min(len(examples) // 4, MAX_HELD_OUT)
    train: list[Example] = []
    held: list[Example] = []
    for group in copies.values():
        taken = Counter(label for _, label in group)
        if len(held) < wanted and all(left[label] > rows for label, rows in taken.items()):
            held += group
            left.subtract(taken)
        else:
            train += group
    return train, held


def real_traffic(
    rows: tuple[Sequence[str], Sequence[str]] | None,
    examples: list[Example],
    out_of_scope: Collection[str] = (),
) -> tuple[list[Example], int]:
    """The rows to calibrate on, and how many were left out because they are among `examples`."""
    if rows is not None and len(rows) != 2:
        raise TypeError("`calibrate` is a pair: (texts, labels).")
    pairs = list(zip(*labelled_texts(*rows), strict=True)) if rows is not None else []
    labels = {label for _, label in examples + pairs}
    if absent := sorted(set(label_list(out_of_scope)) - labels):
        raise ValueError(
            f"No row has the out-of-scope label {absent[0]!r}. There are: {sorted(labels)[:20]}."
        )
    trained = {_plain(text) for text, _ in examples}
    fresh = [pair for pair in pairs if _plain(pair[0]) not in trained]
    if pairs and not fresh:
        raise ValueError("Every row to calibrate on is also a training row. They must be new.")
    return fresh, len(pairs) - len(fresh)


def by_turns(examples: Sequence[Example]) -> list[Example]:
    """Each class's first row, then each one's second, and so on: any prefix is balanced."""
    turns: defaultdict[str, Iterator[int]] = defaultdict(count)
    return sorted(examples, key=lambda example: next(turns[example[1]]))


def fingerprints(texts: Iterable[str]) -> NDArray[np.int64]:
    """A number for each text, by which a model knows it again without holding it."""
    digests = (hashlib.sha256(_plain(text).encode()).digest()[:8] for text in texts)
    return np.frombuffer(b"".join(digests), "<i8")


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).strip(" .?!")


def conflicts(examples: list[Example]) -> dict[str, list[str]]:
    """The texts that occur under several labels, with those labels."""
    labels: dict[str, list[str]] = {}
    for text, label in examples:
        labels.setdefault(text, []).append(label)
    return {text: found for text, found in labels.items() if len(found) > 1}
