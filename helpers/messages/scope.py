"""What a model's messages look like, and what they do not (notebook 12)."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.svm import SVC
from sklearn.utils import gen_batches

from helpers.messages.embedding import Embed, Vectors
from helpers.messages.joined import half_bare, other_requests, remarks
from helpers.messages.training_rows import Example, by_turns
from helpers.messages.units import denials

MAX_ROWS, MAX_BORDER_ROWS = 20_000, 3000  # that are remembered; that the border is fitted to
NEAREST_REMARKS = 5
# Chosen on validation messages: docs/results.md.
TOO_ALIKE = 0.6  # a text so like a training row, such as a greeting, is no stranger there
FREEDOM = 3.0  # the support vector machine's C
STEEPNESS, BAR = 8.0, 0.4  # of the step from off topic to on topic, and where it stands
ENOUGH_ROWS, LENIENCE = 140, 0.4  # with fewer rows, the border moves outwards at this rate


class Signs(NamedTuple):
    """One value for each text."""

    familiarity: Vectors  # its cosine to the nearest training row
    chattiness: Vectors  # its mean cosine to the nearest remarks
    on_topic: Vectors  # from 0 to 1
    denial_is_request: NDArray[np.bool_]  # the nearest training row is a denial too


@dataclass(frozen=True, eq=False)
class Scope:
    """Vectors of training rows and of strangers, and a border between them. It holds no text."""

    vectors: Vectors  # the training rows, then the remarks, then other strangers
    ends: NDArray[np.int64]  # of the rows and of the remarks
    denying: NDArray[np.bool_]  # for each row
    border: Vectors  # a support vector machine: a weight for each vector, then its bias
    floor: Vectors  # the cosine of unrelated texts, which differs from encoder to encoder

    def __call__(self, vectors: Vectors) -> Signs:
        # A few at a time, since each is compared with every training row.
        parts = [self._signs(vectors[some]) for some in gen_batches(len(vectors), 256)]
        return Signs(*map(np.concatenate, zip(*parts, strict=True)))

    def _signs(self, vectors: Vectors) -> Signs:
        alike, used = cosines(vectors, self.vectors, self.floor), np.flatnonzero(self.border[:-1])
        rows, chat, _ = np.split(alike, self.ends, axis=1)
        side = np.exp(alike[:, used] - 1) @ self.border[used] + self.border[-1]
        familiarity = rows.max(axis=1)
        return Signs(
            familiarity,
            np.sort(chat, axis=1)[:, -NEAREST_REMARKS:].mean(axis=1),
            expit(STEEPNESS * (side + familiarity - BAR)),
            self.denying[rows.argmax(axis=1)],
        )

    def tensors(self) -> dict[str, NDArray[Any]]:
        return vars(self) | {"vectors": self.vectors.astype(np.float16)}

    @classmethod
    def of(cls, tensors: dict[str, NDArray[Any]]) -> "Scope":
        rest = (tensors[name] for name in ("ends", "denying", "border", "floor"))
        return cls(tensors["vectors"].astype(np.float32), *rest)


def cosines(first: Vectors, second: Vectors, floor: Vectors) -> Vectors:
    """Cosines, stretched so that unrelated texts get 0."""
    return np.divide(first @ second.T - floor, 1 - floor)


def fit_scope(examples: Sequence[Example], embed: Embed, filler: Collection[str] = ()) -> Scope:
    """Remember the rows, and draw a border against remarks and requests to other businesses."""
    texts = [text for text, label in by_turns(examples) if label not in filler][:MAX_ROWS]
    own = [text for text, label in examples if label in filler][:MAX_BORDER_ROWS]
    chat, others = half_bare(remarks()), half_bare(other_requests())
    vectors = embed(texts + chat + others + own).astype(np.float16).astype(np.float32)
    unrelated = embed(others)
    floor = np.median(unrelated @ unrelated.T).reshape(1).clip(max=0.99)

    rows = np.arange(min(len(texts), MAX_BORDER_ROWS))
    strangers = np.arange(len(texts), len(vectors))
    near = cosines(vectors[strangers], vectors[: len(texts)], floor).max(axis=1) >= TOO_ALIKE
    near[len(chat) + len(others) :] = False  # the user's own filler is never in doubt
    chosen = np.hstack([rows, strangers[~near]])
    border = np.zeros(len(vectors) + 1, dtype=np.float32)
    if near.all():
        border[-1] = 1
    else:
        kernel = np.exp(cosines(vectors[chosen], vectors[chosen], floor) - 1)
        machine = SVC(C=FREEDOM, kernel="precomputed", class_weight="balanced")
        machine.fit(kernel, chosen < len(texts))
        border[chosen[machine.support_]], border[-1] = machine.dual_coef_[0], machine.intercept_[0]
    # Around a few rows the border is too tight, and would turn most of their own kind away.
    border[-1] += LENIENCE * max(0.0, np.log(ENOUGH_ROWS / len(texts)))
    denying = np.array([bool(denials(text.split())) for text in texts])
    return Scope(vectors, np.cumsum([len(texts), len(chat)]), denying, border, floor)
