"""flair's model and trainer, for `ThesisClassifier.fit` (notebook 07). No other file needs it."""

import logging
import sys
import tempfile
import warnings
from typing import Any

import flair
import torch
from flair.data import Corpus, Dictionary, Sentence
from flair.datasets import FlairDatapointDataset
from flair.embeddings import DocumentRNNEmbeddings, TokenEmbeddings
from flair.models import TextClassifier
from flair.trainers import ModelTrainer
from flair.trainers.plugins import MetricRecord, TrainerPlugin

from helpers.classifier import ThesisClassifier
from helpers.settings import progress

Example = tuple[list[str], torch.Tensor, str]  # words, their vectors, and the label

logging.getLogger("flair").setLevel(logging.ERROR)


def train(classifier: ThesisClassifier, examples: list[Example], max_epochs: int) -> None:
    """Change the classifier's head in place, and add each epoch to its history."""
    flair.device = classifier.device
    training, history = classifier.training, History(classifier.history)
    with (
        tempfile.TemporaryDirectory() as scratch,
        history.bar,
        warnings.catch_warnings(),
        torch.random.fork_rng(devices=[]),  # the caller's seed is kept
    ):
        warnings.filterwarnings("ignore", ".*GradScaler", FutureWarning)  # flair's own call
        given = GivenVectors(classifier.word_vectors.width)  # type: ignore[abstract]
        trainer = ModelTrainer(model_of(classifier, given), corpus_of(examples, given))
        torch.manual_seed(classifier.seed)
        trainer.train(
            scratch,
            optimizer=torch.optim.Adadelta,
            learning_rate=training.rate,
            mini_batch_size=training.batch_size,
            anneal_factor=training.annealing,
            patience=0,
            min_learning_rate=training.lowest_rate,
            max_epochs=max_epochs,
            train_with_dev=True,  # there is no dev set: this makes flair watch the loss
            embeddings_storage_mode="gpu",  # flair's word for "leave them in place"
            save_final_model=False,
            create_file_logs=False,
            create_loss_file=False,
            plugins=[history],
        )


class GivenVectors(TokenEmbeddings):
    """Tells flair that the words have their vectors already."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    @property
    def embedding_length(self) -> int:
        return self.width

    def embed(self, data_points: Any) -> Any:
        return data_points


def model_of(classifier: ThesisClassifier, given: GivenVectors) -> TextClassifier:
    """flair's model, around the classifier's own GRU and linear layer."""
    training = classifier.training
    document = DocumentRNNEmbeddings(
        [given], hidden_size=training.state_size, reproject_words=False, dropout=training.dropout
    )
    document.add_module("rnn", classifier.head["gru"])
    classes = Dictionary(add_unk=False)
    for label in classifier.labels:
        classes.add_item(label)
    return TextClassifier(
        document, label_type="class", label_dictionary=classes, decoder=classifier.head["linear"]
    )


def corpus_of(examples: list[Example], given: GivenVectors) -> Corpus[Sentence]:
    sentences = []
    for words, vectors, label in examples:
        sentence = Sentence(words)  # a list, so that flair does not find the words in its own way
        for word, vector in zip(sentence, vectors, strict=True):
            word.set_embedding(given.name, vector)
        sentences.append(sentence.add_label("class", label))
    # Left alone, flair would take a dev set and a test set out of these rows.
    return Corpus(FlairDatapointDataset(sentences), sample_missing_splits=False)


class History(TrainerPlugin):
    """Notes each epoch's loss, and the rate that it was trained with."""

    def __init__(self, epochs: list[dict[str, float]]) -> None:
        super().__init__()
        self.epochs = epochs
        self.bar = progress("Training", "epoch")

    @TrainerPlugin.hook
    def training_interrupt(self) -> None:
        if isinstance(sys.exception(), KeyboardInterrupt):  # the schedule's end comes here too
            raise KeyboardInterrupt  # flair would swallow it, and return as if it had finished

    @TrainerPlugin.hook
    def metric_recorded(self, record: MetricRecord) -> None:
        if tuple(record.name) == ("train", "loss"):
            rate = self.trainer.optimizer.param_groups[0]["lr"]
            self.epochs.append({"loss": float(record.value), "rate": rate})
            self.bar.set_postfix(self.epochs[-1], refresh=False)
            self.bar.update()
