"""From labelled messages to a model, measured on rows that it did not train on (notebook 13)."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from itertools import compress
from pathlib import Path

import numpy as np

from helpers.devices import describe
from helpers.files import Record
from helpers.messages.embedding import Embed, EmbeddingClassifier, SentenceVectors, remembering
from helpers.messages.encoder import Encoder
from helpers.messages.joined import bare, half_bare, remarks
from helpers.messages.measuring import Trial
from helpers.messages.model import Model
from helpers.messages.one_pass import OnePassSplitter
from helpers.messages.own_seams import fit_seams
from helpers.messages.scope import TOO_ALIKE, fit_scope
from helpers.messages.training_rows import (
    FOREIGN,
    USES,
    Example,
    conflicts,
    distinct_examples,
    fingerprint,
    hold_out,
    label_list,
    labelled_texts,
    real_traffic,
)
from helpers.messages.wording import fit_wording
from helpers.settings import MINILM, MULTILINGUAL
from helpers.statistics import (
    check_promise,
    paired_interval,
    proven_thresholds,
    rows_needed,
    safe_threshold,
)

FILLER = "(filler)"
UNPROVEN_THRESHOLD = 0.5


def fit_with_filler(
    examples: list[Example], embed: Embed, filler: Collection[str]
) -> tuple[EmbeddingClassifier, frozenset[str]]:
    """A classifier that also knows remarks which ask for nothing, and the labels to ignore."""
    texts, labels = map(list, zip(*examples, strict=True))
    name, chat = min(filler, default=FILLER), half_bare(remarks())
    real = np.array([label != name and label not in filler for label in labels])
    cosines = (embed(texts) @ embed(chat).T)[real].max(axis=0)
    chat = list(compress(chat, cosines < TOO_ALIKE))
    # Together they weigh at most as much as two classes, or they would drown a small file.
    weight = min(1.0, 2 * len(texts) / len(set(labels)) / max(1, len(chat)))
    weights = [1.0] * len(texts) + [weight] * len(chat)
    classifier = EmbeddingClassifier(embed)
    classifier.fit(texts + chat, labels + [name] * len(chat), weights=weights)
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
    vectors.check_pooling()
    embed, unread = remembering(vectors), unread_share(examples, seams.scorer.encoder)
    if encoder == MULTILINGUAL or (encoder != MINILM and unread > FOREIGN):
        seams = fit_seams([text for text, _ in train], encoder)

    def fit(rows: list[Example]) -> Model:
        classifier, ignore = fit_with_filler(rows, embed, filler)
        aids = fit_scope(rows, embed, filler), fit_wording(rows, classifier.labels, ignore)
        splits = split is None or bool(split)
        return Model(classifier, seams, splits, UNPROVEN_THRESHOLD, ignore, encoder, {}, *aids)

    model = fit(train)
    outside = model.ignore.union(label_list(out_of_scope))
    truth = [None if label in outside else label for _, label in held]
    questions = [text for text, _ in held]
    whole, pieces = (Trial(replace(model, splits=s), questions, truth) for s in (False, True))
    results = (pieces if model.splits else whole).results
    safe = safe_threshold(results, truth, precision, confidence) if held else None
    proven = proven_thresholds(results, truth, confidence)
    best = max(proven, key=lambda one: one.bound, default=None) if traffic else None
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
        **_compare(pieces.hits.tolist(), whole.hits.tolist()),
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
        use: frozenset(fingerprint(text) for text, _ in rows)
        for use, rows in zip(USES, (examples, traffic), strict=True)
    }
    chosen = safe or best
    threshold = chosen.threshold if chosen else UNPROVEN_THRESHOLD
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
