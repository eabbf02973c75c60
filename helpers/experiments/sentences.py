"""The Slovene study's sentences at one scale, as its models take them (notebooks 16 and 17)."""

from dataclasses import asdict, replace

import torch
from transformers import AutoTokenizer, BertModel

from helpers.devices import pick_device
from helpers.experiments.plans import PLANS
from helpers.experiments.slovene import TARGETS
from helpers.files import Record
from helpers.finetuning import models, tasks
from helpers.finetuning.examples import Example, tagged
from helpers.finetuning.loop import Labels, mixed_precision
from helpers.hub import pretrained, revision_of
from helpers.settings import MBERT, choose_scale

# Twelve layers take hours on a CPU, so the `full` scale is lean: BERT has no dropout, batches have
# less padding, and predictions have the precision of the training steps.
LEAN_BERT: Record = {
    "hidden_dropout_prob": 0.0,
    "attention_probs_dropout_prob": 0.0,
    "attn_implementation": "eager",  # on a CPU, the fused kernel is slow to find 16-bit gradients
}


class Sentences:
    """One pretrained model and the data of one scale. `quick` uses the model-written sample."""

    def __init__(self, scale: str, name: str = MBERT) -> None:
        self.scale = scale = choose_scale(scale)
        self.name = name
        self.plan = PLANS[scale]
        folder = pretrained(name)
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.lean = scale == "full"
        self.bert = BertModel.from_pretrained(folder, **(LEAN_BERT if self.lean else {}))
        self.bert.to(pick_device(), torch.float32).eval()
        self.lowest = max(0, self.bert.config.num_hidden_layers - self.plan.layers)
        self.corpora = tasks.sample_slovene() if scale == "quick" else tasks.slovene()
        if "suk" in self.plan.sentences:
            self.corpora = tasks.with_suk(self.corpora, self.plan.sentences["suk"])
        self.tags = {
            task: sorted({tag for part in corpus.values() for row in part[task] for tag in row})
            for task, corpus in self.corpora.items()
        }
        self._vectors: Record = {}

    def rows(self, task: str, part: str) -> Record:
        """The columns of as many of a part's sentences as the plan allows."""
        most = self.plan.sentences.get(part)
        if part == "train" and task not in TARGETS:
            most = self.plan.sentences.get("support", most)
        return self.corpora[task][part][:most]

    def examples(self, task: str, part: str, method: str = "adapter") -> list[Example]:
        """A part's sentences as they enter the lowest layer that `method` trains."""
        sentences = self.rows(task, part)["words"]
        labels = self._labels(task, part)
        stop = self.lowest_for(method)
        key = f"{stop} {sentences}"  # tasks and seeds share the vectors of the same sentences
        if key not in self._vectors:
            plain = [tagged(self.tokenizer, *row) for row in zip(sentences, labels, strict=True)]
            with mixed_precision(self.bert.device, self.lean and method == "head"):
                self._vectors[key] = models.cached(self.bert, plain, stop)
        return [replace(e, labels=own) for e, own in zip(self._vectors[key], labels, strict=True)]

    def lowest_for(self, method: str) -> int:
        """The lowest layer that a method trains. The head stands above them all."""
        return self.bert.config.num_hidden_layers if method == "head" else self.lowest

    def settings(self, task: str, seed: int) -> Record:
        """What a task's stored run says about its model and its data."""
        settings = {
            "model": self.name,
            "revision": revision_of(self.name),
            "seed": seed,
            "plan": asdict(self.plan),
            "training_sentences": len(self.rows(task, "train")["row"]),
            "tags": self.tags[task],
        }
        for part in "validation", "test":
            settings[part] = {
                "rows": self.rows(task, part)["row"],
                "labels": self._labels(task, part),
            }
        return settings

    def _labels(self, task: str, part: str) -> Labels:
        numbers = {tag: number for number, tag in enumerate(self.tags[task])}
        return [[numbers[tag] for tag in tags] for tags in self.rows(task, part)[task]]
