"""Judge each message by its most fitting readings: whole, in part, or without its remarks.

Notebook 12 explains it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from helpers.bfs import Span, Visit
from helpers.contracts import Splitter, check_threshold, scores_of
from helpers.messages.spans import (
    LEAST_WEIGHT,
    TEXTS_AT_ONCE,
    SpanResult,
    findings_of,
    likely_spans,
)
from helpers.messages.units import as_written, check_texts, denials, units_of
from helpers.words import listed

# What each sign adds to a reading's score. Chosen on validation messages: docs/results.md.
LENGTH, FAMILIARITY, SURENESS, CHATTINESS, DENIED = 5.0, 12.0, 6.0, -32.0, -12.0
UNCUT = 2.0  # the weight of the whole text, with or without its remarks
LONGEST = 150  # words; the encoder reads little more
DOUBT = 0.2  # the share of its probability that a denied request keeps
LISTED = 0.25  # the probability from which an intent is listed
SLACK = 0.3  # a part of the best reading that is so much less familiar is no intent of its own
DENIAL_SEAM = -3  # the splitter's score at the ends of a denial, at most: a seam that is near sure
LEAST_FAMILIARITY = 0.02  # keeps its logarithm finite
# A shorter piece is quoted in place of the best reading if it has this weight, this share of the
# probability, and no more than this loss of familiarity.
NARROW_WEIGHT, NARROW_SHARE, NARROW_LOSS = 0.25, 0.9, 0.1
LENGTH_POWER, CLEARNESS_POWER = 0.3, 2  # in the weight of a span that may be an intent

Parts = tuple[Span, ...]


@dataclass(frozen=True)
class Reading(Visit):
    """The best guess for some parts of a text, read as one. `start` and `end` enclose them."""

    parts: Parts = ()
    share: float = 0.0  # of the answer; the shares of a text's readings add up to 1


@dataclass(frozen=True, repr=False)
class Judgement(SpanResult):
    """Its visits are the readings, the whole text first. Its words are those of `units_of`."""

    best: Visit | None = None
    glued: frozenset[int] = frozenset()

    @property
    def answer(self) -> Visit | None:
        return self.best

    def text_of(self, visit: Visit) -> str:
        parts = visit.parts if isinstance(visit, Reading) else [(visit.start, visit.end)]
        return as_written(self.words, self.glued, parts)

    def intents(self, listed: float | None = None) -> list[Self]:
        bar = min(LISTED, self.threshold) if listed is None else listed
        found = super().intents(bar)
        if (
            self.accepted
            and listed is None
            and self.label not in {o.findings[0].label for o in found}
        ):
            return [self]  # what is accepted is always listed
        return [replace(one, best=one.findings[0]) for one in found]


class Seen(NamedTuple):
    """What the models say about one reading."""

    classes: NDArray[np.float64]  # the probability of each class, given that it is not filler
    filler: float
    sureness: float  # the probability of the best class that is not filler
    familiarity: float
    chattiness: float
    on_topic: float
    denial_is_request: bool


@dataclass
class Message:
    """A text, and the ways to read it."""

    units: list[str]
    glued: frozenset[int]
    spans: dict[Span, float]
    pieces: list[Span]  # between the seams that are more likely than not
    denied: list[Span]

    def text(self, *parts: Span) -> str:
        return as_written(self.units, self.glued, parts)

    def mask(self) -> NDArray[np.bool_]:
        """For each unit, whether it is part of a denial."""
        denied = np.zeros(len(self.units), dtype=bool)
        for start, end in self.denied:
            denied[start:end] = True
        return denied


def judge(
    texts: Iterable[str],
    look: Callable[[list[str]], list[Seen]],
    labels: list[str],
    splitter: Splitter | None,
    threshold: float = 0.5,
    ignore: frozenset[str] = frozenset(),
) -> list[Judgement]:
    """One answer for each text. With no splitter, the whole text is the only reading."""
    check_threshold(threshold)
    texts = listed(texts, "texts")
    check_texts(texts)
    results: list[Judgement] = []
    seen: dict[str, Seen] = {}

    def look_at(wanted: Iterable[str]) -> None:
        new = [text for text in dict.fromkeys(wanted) if text not in seen]
        if new:
            seen.update(zip(new, look(new), strict=True))

    for first in range(0, len(texts), TEXTS_AT_ONCE):
        seen.clear()
        messages = _messages(texts[first : first + TEXTS_AT_ONCE], splitter)
        look_at(m.text(s) for m in messages for s in [(0, len(m.units)), *m.spans, *m.denied])
        for m in messages:
            m.denied = [span for span in m.denied if not seen[m.text(span)].denial_is_request]
        readings = [_readings(m, seen) for m in messages]
        look_at(m.text(*r) for m, some in zip(messages, readings, strict=True) for r in some)
        for m, weights in zip(messages, readings, strict=True):
            best, visits = _decide(m, weights, seen, labels)
            findings = _intents(m, best, seen, labels)
            best = _narrowed(m, best, visits, seen)
            results.append(
                Judgement(tuple(m.units), visits, threshold, ignore, findings, best, m.glued)
            )
    return results


def _messages(texts: list[str], splitter: Splitter | None) -> list[Message]:
    if splitter is None:
        wholes = [(words, (0, len(words))) for words in map(str.split, texts)]
        return [Message(words, frozenset(), {span: 1.0}, [span], []) for words, span in wholes]
    cut = [units_of(text, getattr(splitter, "characters", False)) for text in texts]
    messages, scored = [], scores_of(splitter, [" ".join(units) for units, _ in cut])
    for (units, glued), scores in zip(cut, scored, strict=True):
        scores = np.array(scores)
        denied = denials(units, set(np.flatnonzero(scores < 0) + 1))
        edges = [edge - 1 for span in denied for edge in span if 0 < edge < len(units)]
        scores[edges] = np.minimum(scores[edges], DENIAL_SEAM)  # a denial is a piece of its own
        pieces = list(pairwise([0, *(np.flatnonzero(scores < 0) + 1).tolist(), len(units)]))
        spans = dict.fromkeys(pieces, LEAST_WEIGHT) | likely_spans(scores)
        messages.append(Message(units, glued, spans, pieces, denied))
    return messages


def _readings(message: Message, seen: dict[str, Seen]) -> dict[Parts, float]:
    """The whole text, each likely span, and the text without its remarks; with their weights."""
    whole: Parts = ((0, len(message.units)),)
    denied = message.mask()
    meant = [(start, end) for start, end in message.pieces if not denied[start:end].any()]
    kept = [span for span in meant if seen[message.text(span)].filler < 0.5]
    spans: dict[Parts, float] = {(span,): weight for span, weight in message.spans.items()}
    sure = dict.fromkeys(filter(None, [whole, _merged(meant), _merged(kept)]), UNCUT)
    # The whole text stands first. A span that is also among the sure ones gets their weight.
    return sure | spans | sure


def _merged(spans: list[Span]) -> Parts:
    starts, ends = {start for start, _ in spans}, {end for _, end in spans}
    return tuple(zip(sorted(starts - ends), sorted(ends - starts), strict=True))


def score(weight: float, words: float, seen: Seen, denied: bool = False) -> float:
    """How well a reading fits: it is a natural piece, long, familiar, clear, and no remark.

    `words` counts each word by the probability that its piece is not filler.
    """
    return (
        np.log(weight)
        + LENGTH * np.log(min(1 + words, LONGEST))
        + FAMILIARITY * np.log(max(seen.familiarity, LEAST_FAMILIARITY))
        + SURENESS * np.log(seen.sureness)
        + CHATTINESS * seen.chattiness
        + DENIED * denied
    )


def _hedged(probabilities: NDArray[np.float64], seen: Seen) -> NDArray[np.float64]:
    """Nearer to a half, the less familiar the text is: that ranks equally sure answers."""
    excess = (probabilities - 0.5).clip(0)
    return probabilities - excess * (1 - np.clip(seen.familiarity, 0, 1) ** 0.5)


def _decide(
    message: Message, weights: dict[Parts, float], seen: dict[str, Seen], labels: list[str]
) -> tuple[Reading, tuple[Reading, ...]]:
    """The answer, and every reading."""
    mask, looks, scores, trusted = message.mask(), [], [], []
    asked = [1 - seen[message.text(piece)].filler for piece in message.pieces]
    words = np.repeat(asked, [end - start for start, end in message.pieces])
    for parts, weight in weights.items():
        look = seen[message.text(*parts)]
        looks.append(look)
        denied = any(mask[start:end].any() for start, end in parts)
        scores.append(score(weight, sum(words[a:b].sum() for a, b in parts), look, denied))
        trusted.append(_hedged(look.classes * look.on_topic * (DOUBT if denied else 1), look))
    shares, table = softmax(scores), np.array(trusted)  # (readings, labels)
    label = int((shares @ np.array([look.classes for look in looks])).argmax())
    visits = tuple(
        Reading(p[0][0], p[-1][1], labels[row.argmax()], float(row.max()), p, float(share))
        for p, row, share in zip(weights, table, shares, strict=True)
    )
    chief = visits[(shares * table[:, label]).argmax()]
    best = replace(
        chief, label=labels[label], probability=min(1.0, float(shares @ table[:, label]))
    )
    return best, visits


def _narrowed(
    message: Message, best: Reading, readings: Iterable[Reading], seen: dict[str, Seen]
) -> Reading:
    """The same answer, on a shorter natural piece if one gives it as surely and is as familiar."""
    least = seen[message.text(*best.parts)].familiarity - NARROW_LOSS
    alike = [
        r
        for r in readings
        if (r.label == best.label and r.probability >= NARROW_SHARE * best.probability)
        and message.spans.get(r.parts[0], 1) >= NARROW_WEIGHT
        and seen[message.text(*r.parts)].familiarity >= least
    ]
    own = min([best, *alike], key=lambda r: sum(end - start for start, end in r.parts))
    return replace(own, probability=best.probability)


def _intents(
    message: Message, best: Reading, seen: dict[str, Seen], labels: list[str]
) -> tuple[Visit, ...]:
    """The span search's findings, but for those that the best reading explains. Surest first."""
    denied, chief, weights, table = message.mask(), seen[message.text(*best.parts)], {}, []
    for (start, end), weight in message.spans.items():
        look = seen[message.text((start, end))]
        clearness = look.sureness + look.filler
        weights[start, end] = weight * (end - start) ** LENGTH_POWER * clearness**CLEARNESS_POWER
        # Beside a request that is on topic, another is more likely to be so.
        on_topic = np.sqrt(look.on_topic * max(look.on_topic, chief.on_topic))
        asked = (1 - look.filler) * on_topic * (DOUBT if denied[start:end].any() else 1)
        row = _hedged(look.classes * asked, look)
        table.append([*row, 1 - row.sum()])  # the last column is "no request"
    found = findings_of(weights, np.array(table), [*labels, ""], frozenset([""]))

    def inside(finding: Visit) -> bool:
        return any(start < finding.end and finding.start < end for start, end in best.parts)

    least = chief.familiarity - SLACK
    kept = {
        f.label: f
        for f in found
        if not inside(f) or seen[message.text((f.start, f.end))].familiarity >= least
    }
    same = kept.get(best.label)
    if same and same.probability >= LISTED:
        kept[best.label] = replace(same, probability=max(same.probability, best.probability))
    elif best.probability >= 0.5 or not any(map(inside, kept.values())):
        kept = {label: f for label, f in kept.items() if not inside(f)} | {best.label: best}
    return tuple(sorted(kept.values(), key=lambda finding: -finding.probability))
