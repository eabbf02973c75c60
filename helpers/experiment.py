"""The thesis's experiment on Opinosis: train once, search the test texts, keep every visit."""

from pathlib import Path

from helpers.classifier import ThesisClassifier
from helpers.corpora import opinosis, train_test
from helpers.devices import describe, pick_device
from helpers.stored import provenance

SEED = 0


def train(folder: Path, command: str) -> ThesisClassifier:
    """Train the classifier on Opinosis (notebook 07), and save it under `folder`."""
    part = train_test(opinosis(), SEED)["train"]
    classifier = ThesisClassifier(part["label"], seed=SEED).fit(part["text"], part["label"])
    run = provenance("full", describe(pick_device()), command)
    classifier.save(folder / "weights" / "opinosis.safetensors", rows=len(part), run=run)
    return classifier
