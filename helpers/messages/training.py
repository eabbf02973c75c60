"""From labelled messages to a model, measured on rows that it did not train on (notebook 13)."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from itertools import compress
from operator import attrgetter

from helpers.devices import describe
from helpers.messages.embedding import Embed, EmbeddingClassifier, SentenceVectors, remembering
from helpers.messages.encoder import Encoder
from helpers.messages.joined import bare, half_bare, remarks
from helpers.messages.model import Model
from helpers.messages.one_pass import OnePassSplitter
from helpers.messages.own_seams import fit_seams
from helpers.messages.scope import TOO_ALIKE, fit_scope
from helpers.messages.training_rows import (
    FOREIGN,
    Example,
    check_among,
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
    proven_thresholds,
    rows_needed,
    safe_threshold,
)

FILLER = "(filler)"
UNPROVEN_THRESHOLD = 0.5
SAMPLE = 2000  # rows, and characters of each, that are enough to tell the language


def fit_with_filler(
    examples: list[Example], embed: Embed, filler: Collection[str]
) -> tuple[EmbeddingClassifier, frozenset[str]]:
    """A classifier that also knows remarks which ask for nothing, and the labels to ignore."""
    texts, labels = map(list, zip(*examples, strict=True))
    name = min(filler, default=FILLER)
    ignore = frozenset({name, *filler})
    real = [label not in ignore for label in labels]
    chat = half_bare(remarks())
    cosines = (embed(texts) @ embed(chat).T)[real].max(axis=0)
    chat = list(compress(chat, cosines < TOO_ALIKE))
    # Together they weigh at most as much as two classes, or they would drown a small file.
    weight = min(1.0, 2 * len(texts) / len(set(labels)) / max(1, len(chat)))
    weights = [1.0] * len(texts) + [weight] * len(chat)
    classifier = EmbeddingClassifier(embed)
    classifier.fit(texts + chat, labels + [name] * len(chat), weights=weights)
    return classifier, ignore.intersection(classifier.labels)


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
    calibrate: Sequence | None = None,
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
    out_of_scope = label_list(out_of_scope)
    filler = [*label_list(filler), *set(labels).intersection(out_of_scope)]
    examples = distinct_examples(texts, labels, filler)
    traffic = [] if calibrate is None else real_traffic(calibrate, examples)
    check_among(out_of_scope, {label for _, label in examples + traffic}, "out-of-scope")
    train, held = (examples, traffic) if traffic else hold_out(examples)

    encoder = MULTILINGUAL if multilingual else encoder
    if os.path.isdir(encoder):  # the saved model must find it from any other folder
        encoder = os.path.realpath(encoder)
    vectors = SentenceVectors(encoder)
    embed = remembering(vectors)
    seams = OnePassSplitter()
    unread = unread_share(examples, seams.scorer.encoder)
    if encoder == MULTILINGUAL or (encoder != MINILM and unread > FOREIGN):
        seams = fit_seams([text for text, _ in train], encoder)

    splits = split is None or bool(split)

    def fit(rows: list[Example]) -> Model:
        classifier, ignore = fit_with_filler(rows, embed, filler)
        aids = fit_scope(rows, embed, filler), fit_wording(rows, classifier.labels, ignore)
        return Model(classifier, seams, splits, UNPROVEN_THRESHOLD, ignore, encoder, {}, *aids)

    model = fit(train)
    outside = model.ignore.union(out_of_scope)
    truth = [None if label in outside else label for _, label in held]
    questions = [text for text, _ in held]
    whole = replace(model, splits=False).classify(questions)
    pieces = replace(model, splits=True).classify(questions)
    results = pieces if splits else whole
    safe = safe_threshold(results, truth, precision, confidence)
    if not (safe or traffic):  # with no promise to keep, the held-out rows are better spent so
        model = fit(examples)
    model.classifier.embed = vectors  # a model in use must not remember every text

    record = {
        "classes": dict(Counter(label for _, label in examples).most_common()),
        "duplicates": len(texts) - len(examples),
        "unread": unread if encoder == MINILM else None,
        "held_out": len(held),
        "compared": len(held) - truth.count(None),
        "right_whole": _count_right(whole, truth),
        "right_split": _count_right(pieces, truth),
        "precision": precision,
        "confidence": confidence,
        "rows_needed": rows_needed(precision, confidence),
        "safe": asdict(safe) if safe else None,
        "revision": vectors.encoder.revision,
        "hardware": describe(seams.device),
    }
    chosen = safe
    if traffic:  # if it cannot prove the wanted precision, we take what proves the most
        proven = proven_thresholds(results, truth, confidence)
        surest = max(proven, key=attrgetter("bound"), default=None)
        record["calibration"] = {"surest": asdict(surest) if surest else None}
        chosen = safe or surest
    threshold = chosen.threshold if chosen else UNPROVEN_THRESHOLD
    known = {"training": _fingerprints(examples), "calibration": _fingerprints(traffic)}
    return replace(model, threshold=threshold, record=record, known=known)


def unread_share(examples: list[Example], english: Encoder) -> float:
    """The share of the rows' letters that stand in words which the English vocabulary lacks."""
    words = [word for text, _ in examples[:SAMPLE] for word in bare(text[:SAMPLE]).split()]
    words = list(filter(str.isalpha, words))
    vocabulary = english.tokenizer.get_vocab()
    unread = sum(len(word) for word in words if not (word.isascii() and word in vocabulary))
    return round(unread / max(1, sum(map(len, words))), 3)


def _count_right(results: list, truth: list) -> int:
    return sum(result.label == label for result, label in zip(results, truth, strict=True))


def _fingerprints(rows: list[Example]) -> frozenset[int]:
    return frozenset(fingerprint(text) for text, _ in rows)
