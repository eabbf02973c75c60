"""The thesis's splitter: cut where the next-sentence head sees the weakest link (notebook 06)."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, groupby
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoConfig, AutoTokenizer, BertForNextSentencePrediction
from transformers.utils import logging

from helpers.devices import pick_device, pick_dtype
from helpers.packed import next_sentence_scores
from helpers.progress import progress
from helpers.settings import BERT_BASE, BERT_LARGE
from helpers.splitters import GapSplitter
from helpers.words import words_of

MAX_WORDS = 1000
SPECIAL_TOKENS = 3  # [CLS] and two [SEP]
TOKEN_BUDGET = {"cpu": 1536, "mps": 8192, "cuda": 32768}


class _Pair(NamedTuple):
    """One candidate: a text's tokens, and how many of them lie left of the gap."""

    tokens: list[int]
    cut: int


class NspSplitter(GapSplitter):
    """Scores each gap as `[CLS] left [SEP] right [SEP]`: the "is next" logit minus the other."""

    def __init__(
        self,
        model: str = BERT_LARGE,
        device: str | torch.device | None = None,
        dtype: torch.dtype | None = None,
        token_budget: int | None = None,
    ) -> None:
        self.name = model
        self.device = pick_device(device)
        self.dtype = dtype or pick_dtype(self.device)
        self.token_budget = token_budget or TOKEN_BUDGET.get(self.device.type, TOKEN_BUDGET["cpu"])
        self.model = _load_with_head(model).to(self.device, self.dtype).eval()
        # A "[SEP]" that the user typed is text, not a separator.
        self.tokenizer = AutoTokenizer.from_pretrained(model, split_special_tokens=True)
        self.tokens_read = 0  # by BERT, since this splitter was made
        self._window: int = self.model.config.max_position_embeddings - SPECIAL_TOKENS

    def check(self, texts: Sequence[str]) -> None:
        """Refuse a text that is too long, before any work is done."""
        for position, words in enumerate(words_of(texts)):
            if len(words) > MAX_WORDS:
                raise ValueError(
                    f"The text at position {position} has {len(words):,} words, and NspSplitter "
                    f"takes at most {MAX_WORDS:,}: it reads a text once for every gap. "
                    "helpers.OnePassSplitter takes 100,000."
                )

    def scores(self, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        """Per text, one score for each gap between words. The lowest is the cut."""
        self.check(texts)
        keys = [" ".join(words) for words in words_of(texts)]
        candidates = {key: self._candidates(key.split()) for key in dict.fromkeys(keys)}
        # Longest first: a budget that is too large fails at once, and equal lengths meet.
        order = sorted(candidates, key=lambda key: -sum(map(self._length, candidates[key][:1])))
        flat = self._score([pair for key in order for pair in candidates[key]])
        ends = list(accumulate(len(candidates[key]) for key in order))
        by_text = dict(zip(order, np.split(flat, ends), strict=False))
        return [by_text[key].copy() for key in keys]

    def _candidates(self, words: list[str]) -> list[_Pair]:
        # Word by word, so that a word with no tokens (a zero-width space) keeps its gaps.
        pieces = self.tokenizer(words, add_special_tokens=False, verbose=False)["input_ids"]
        tokens = list(chain.from_iterable(pieces))
        return [_Pair(tokens, cut) for cut in accumulate(map(len, pieces[:-1]))]

    def _length(self, pair: _Pair) -> int:
        return min(len(pair.tokens), self._window) + SPECIAL_TOKENS

    def _score(self, pairs: list[_Pair]) -> NDArray[np.float32]:
        offsets = np.cumsum([0, *map(self._length, pairs)])
        scores = np.empty(len(pairs), dtype=np.float32)
        bar = progress("Scoring gaps", "token", int(offsets[-1]))
        start = 0
        with bar:
            while start < len(pairs):
                fits = int(np.searchsorted(offsets, offsets[start] + self.token_budget, "right"))
                stop = max(fits - 1, start + 1)
                tokens = int(offsets[stop] - offsets[start])
                try:
                    groups = list(self._groups(pairs[start:stop]))
                    scores[start:stop] = next_sentence_scores(self.model, groups).cpu().numpy()
                except RuntimeError as error:  # MPS has no error class of its own for this
                    if "out of memory" not in str(error) or stop == start + 1:
                        raise
                    self.token_budget = tokens // 2
                    continue
                self.tokens_read += tokens
                bar.update(tokens)
                start = stop
        return scores

    def _groups(self, pairs: list[_Pair]) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """Token ids and segment ids, for each run of pairs of one length."""
        cls, sep = self.tokenizer.cls_token_id, self.tokenizer.sep_token_id
        for length, group in groupby(pairs, self._length):
            rows, second_starts = [], []
            for tokens, cut in group:
                # Past BERT's limit, keep a window around the cut.
                start = max(0, min(cut - self._window // 2, len(tokens) - self._window))
                left, right = tokens[start:cut], tokens[cut : start + self._window]
                rows.append([cls, *left, sep, *right, sep])
                second_starts.append([len(left) + 2])
            segments = np.arange(length) >= np.array(second_starts)
            yield torch.from_numpy(np.array(rows)).long(), torch.from_numpy(segments).long()


def _load_with_head(name: str) -> BertForNextSentencePrediction:
    """The model, or an error where transformers would make up a random head."""
    if AutoConfig.from_pretrained(name).model_type == "bert":
        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()
        try:
            model, info = BertForNextSentencePrediction.from_pretrained(
                name, output_loading_info=True
            )
        finally:
            logging.set_verbosity(verbosity)
        if not info["missing_keys"]:
            return model
    raise ValueError(
        f"{name} has no pretrained next-sentence head of BERT's. These have one: {BERT_BASE}, "
        f"{BERT_LARGE}, google-bert/bert-base-multilingual-cased."
    )
