"""A saved model gives the answers that it gave when it was released.

saved_models/answers.jsonl was recorded with the released code. Never record it again.
"""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from helpers import load_model
from helpers.settings import DEFAULT_MODEL

SAVED = Path(__file__).with_name("saved_models")
FOLDERS = [SAVED / "format_1", SAVED / "format_2", DEFAULT_MODEL]


def answers_of(model, texts):
    """For each text: its answer, its answer when it is read whole, and then each intent."""
    wholes = replace(model, splits=False).classify(texts)
    found = zip(model.classify(texts), wholes, model.intents(texts), strict=True)
    return [
        [[r.label, r.probability, r.piece, r.accepted] for r in (answer, whole, *intents)]
        for answer, whole, intents in found
    ]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_released_model_answers_as_it_did(folder):
    lines = (SAVED / "answers.jsonl").read_text("utf-8").splitlines()
    recorded = [one for one in map(json.loads, lines) if one["model"] == folder.name]
    found = answers_of(load_model(folder), [one["text"] for one in recorded])
    assert len(found) > 20
    for answers, one in zip(found, recorded, strict=True):
        assert answers == [pytest.approx(answer, abs=1e-3) for answer in one["answers"]]
