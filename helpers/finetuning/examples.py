"""Texts as a model takes them, and batches of similar length (notebooks 14 and 15)."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

MAX_TOKENS = 512
POOL = 20  # batches that are sorted together: enough to pad little, few enough to stay random


@dataclass(frozen=True)
class Example:
    """One text. A class is a label on `[CLS]`; a tag is a label on a word's first token."""

    inputs: Tensor  # token ids (tokens,), or their vectors from a frozen layer (tokens, width)
    positions: list[int]  # the tokens that carry a label
    labels: list[int]


@dataclass(frozen=True)
class Batch:
    inputs: Tensor  # (texts, tokens) or (texts, tokens, width)
    real: Tensor  # (texts, tokens): False on padding
    labelled: Tensor  # (texts, tokens): True where a label is due
    labels: Tensor  # (all labels,)


def classified(tokenizer: Any, text: str, label: int) -> Example:
    """A text with one class. What lies past BERT's last position is cut off."""
    ids = tokenizer(text, truncation=True, max_length=MAX_TOKENS, split_special_tokens=True)
    return Example(torch.tensor(ids["input_ids"]), [0], [label])


def tagged(tokenizer: Any, words: Sequence[str], labels: Sequence[int]) -> Example:
    """A sentence with a label for each word. A word of no tokens is read as `[UNK]`."""
    pieces = tokenizer(list(words), add_special_tokens=False, split_special_tokens=True)
    ids, positions = [tokenizer.cls_token_id], []
    for piece, _ in zip(pieces["input_ids"], labels, strict=True):
        positions.append(len(ids))
        ids += piece or [tokenizer.unk_token_id]
    ids.append(tokenizer.sep_token_id)
    if len(ids) > MAX_TOKENS:
        raise ValueError(f"The sentence has {len(ids)} tokens, and BERT reads {MAX_TOKENS}.")
    return Example(torch.tensor(ids), positions, list(labels))


def by_length(
    examples: Sequence[Example],
    size: int,
    generator: random.Random | None = None,
    pool: int | None = None,
) -> list[list[int]]:
    """The examples' indices in batches of similar length; with a generator, in random order."""
    order = list(range(len(examples)))
    together = size * ((pool or POOL) if generator else len(examples) or 1)
    if generator:
        generator.shuffle(order)
    batches = []
    for start in range(0, len(order), together):
        near = sorted(order[start : start + together], key=lambda n: len(examples[n].inputs))
        batches += [near[first : first + size] for first in range(0, len(near), size)]
    if generator:
        generator.shuffle(batches)
    return batches


def collate(examples: Sequence[Example], device: torch.device) -> Batch:
    """Pad the examples to one length."""
    inputs = pad_sequence([example.inputs for example in examples], batch_first=True)
    lengths = torch.tensor([len(example.inputs) for example in examples])
    real = torch.arange(inputs.shape[1]) < lengths[:, None]
    labelled = torch.zeros_like(real)
    for row, example in enumerate(examples):
        labelled[row, example.positions] = True
    labels = torch.tensor([label for example in examples for label in example.labels])
    return Batch(*(tensor.to(device) for tensor in (inputs, real, labelled, labels)))
