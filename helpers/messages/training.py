"""From labelled messages to a model, measured on rows that it did not train on (notebook 13)."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from helpers.devices import describe
from helpers.files import Record
from helpers.messages.embedding import EmbeddingClassifier, SentenceVectors, Vectors, remembering
from helpers.messages.encoder import Encoder
from helpers.messages.examples import (
    Example,
    conflicts,
    distinct_examples,
    fingerprints,
    hold_out,
    label_list,
    labelled_texts,
    real_traffic,
)
from helpers.messages.joined import asides, bare, half_bare, remarks
from helpers.messages.limits import FOREIGN
from helpers.messages.model import USES, Model
from helpers.messages.one_pass import OnePassSplitter
from helpers.messages.own_seams import fit_seams
from helpers.messages.scope import TOO_ALIKE as TOO_ALIKE
from helpers.messages.scope import fit_scope
from helpers.messages.wording import fit_wording
from helpers.settings import MINILM, MULTILINGUAL
from helpers.statistics import (
    check_promise,
    paired_interval,
    rows_needed,
    safe_threshold,
    surest_threshold,
)

FILLER = "(filler)"
UNPROVEN_THRESHOLD = 0.5


def fit_with_filler(
    examples: list[Example],
    embed: Callable[[list[str]], Vectors],
    filler: Collection[str] = (),
    remarks: Sequence[str] | None = None,
) -> tuple[EmbeddingClassifier, frozenset[str]]:
    """A classifier that also knows remarks which ask for nothing, and the labels to ignore."""
    texts, labels = (list(column) for column in zip(*examples, strict=True))
    name, remarks = min(filler, default=FILLER), half_bare(asides() if remarks is None else remarks)
    real = np.array([label != name and label not in filler for label in labels])
    likeness = (embed(texts) @ embed(remarks).T)[real].max(axis=0)
    remarks = [text for text, cosine in zip(remarks, likeness, strict=True) if cosine < TOO_ALIKE]
    # Together they weigh at most as much as two classes, or they would drown a small file.
    weight = min(1.0, 2 * len(texts) / len(set(labels)) / max(1, len(remarks)))
    classifier = EmbeddingClassifier(embed).fit(
        texts + remarks,
        labels + [name] * len(remarks),
        weights=[1.0] * len(texts) + [weight] * len(remarks),
    )
    return classifier, frozenset({name, *filler}.intersection(classifier.labels))


def train_model(
    texts: Sequence[str],
    labels: Sequence[str],
    precision: float = 0.9,
    confidence: float = 0.9,
    filler: Collection[str] = (),
    split: bool | None = None,
    encoder: str = MINILM,
    *,
    multilingual: bool = False,
    calibrate: tuple[Sequence[str], Sequence[str]] | None = None,
    out_of_scope: Collection[str] = (),
) -> Model:
    """Train, and look for a safe threshold. `model.record` holds what was measured.

    `filler` names classes that are never the answer. With `split=False`, texts are read whole.
    `calibrate` is the texts and labels of real traffic, which then take the place of held-out rows.
    There, any answer to a row whose label is in `out_of_scope` is a mistake.
    """
    check_promise(precision, confidence)
    if multilingual and encoder not in (MINILM, MULTILINGUAL):
        raise ValueError("The multilingual model has its own encoder: do not name another.")
    texts, labels = labelled_texts(texts, labels)
    filler = [*label_list(filler), *set(labels).intersection(label_list(out_of_scope))]
    examples = distinct_examples(texts, labels, filler)
    traffic, overlap = real_traffic(calibrate, examples, out_of_scope)
    train, held = (examples, traffic) if traffic else hold_out(examples)

    encoder = MULTILINGUAL if multilingual else encoder
    encoder = str(Path(encoder).resolve()) if Path(encoder).is_dir() else encoder
    vectors, seams = SentenceVectors(encoder), OnePassSplitter()
    embed, unread = remembering(vectors), unread_share(examples, seams.scorer.encoder)
    if encoder == MULTILINGUAL or (encoder != MINILM and unread > FOREIGN):
        seams = fit_seams([text for text, _ in train], encoder)

    def fit(rows: list[Example]) -> Model:
        classifier, ignore = fit_with_filler(rows, embed, filler, remarks())
        aids = fit_scope(rows, embed, filler), fit_wording(rows, classifier.labels, ignore)
        splits = split is None or bool(split)
        return Model(classifier, seams, splits, UNPROVEN_THRESHOLD, ignore, encoder, {}, *aids)

    model = fit(train)
    outside = model.ignore.union(label_list(out_of_scope))
    truth = [None if label in outside else label for _, label in held]
    results = {
        splits: replace(model, splits=splits).classify([text for text, _ in held])
        for splits in (False, True)
    }
    right = {
        splits: [r.label == label for r, label in zip(found, truth, strict=True) if label]
        for splits, found in results.items()
    }
    safe = safe_threshold(results[model.splits], truth, precision, confidence) if held else None
    best = surest_threshold(results[model.splits], truth, confidence) if traffic else None
    if not (safe or traffic):  # with no promise to keep, the held-out rows are better spent so
        model = fit(examples)
    model.classifier.embed = vectors  # a model in use must not remember every text

    record = {
        "rows": len(texts),
        "classes": dict(Counter(label for _, label in examples).most_common()),
        "duplicates": len(texts) - len(examples),
        "conflicts": len(conflicts(examples)),
        "unread": unread if encoder == MINILM else None,
        "held_out": len(held),
        **_compare(right[True], right[False]),
        "precision": precision,
        "confidence": confidence,
        "rows_needed": rows_needed(precision, confidence),
        "safe": asdict(safe) if safe else None,
        "revision": vectors.encoder.revision,
        "hardware": describe(seams.device),
    }
    if traffic:
        record["calibration"] = {
            "out_of_scope": truth.count(None),
            "in_training": overlap,
            "unknown_labels": sorted({*filter(None, truth)} - set(model.classifier.labels)),
            "surest": asdict(best) if best else None,
        }
    known = {
        use: frozenset(fingerprints(text for text, _ in rows).tolist())
        for use, rows in zip(USES, (examples, traffic), strict=True)
    }
    threshold = chosen.threshold if (chosen := safe or best) else UNPROVEN_THRESHOLD
    return replace(model, threshold=threshold, record=record, known=known)


def unread_share(examples: list[Example], english: Encoder) -> float:
    """The share of the rows' letters that stand in words which the English vocabulary lacks."""
    words = [word for text, _ in examples[:2000] for word in bare(text[:2000]).split()]
    words, vocabulary = [word for word in words if word.isalpha()], english.tokenizer.get_vocab()
    unread = sum(len(word) for word in words if not (word.isascii() and word in vocabulary))
    return round(unread / max(1, sum(map(len, words))), 3)


def _compare(split: list[bool], whole: list[bool]) -> Record:
    """For the report. It decides nothing: each message is judged on its own."""
    low, high = paired_interval(split, whole) if split else (0.0, 0.0)
    hurts = high < 0 and sum(whole) - sum(split) > 0.01 * len(whole)
    return {
        "compared": len(whole),
        "right_whole": sum(whole),
        "right_split": sum(split),
        "splitting": "hurts" if hurts else "helps" if low > 0 else "does not help",
    }
