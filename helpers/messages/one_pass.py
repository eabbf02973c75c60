"""A splitter that scores every gap of a text in one reading (notebook 11)."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor, nn

from helpers.files import read_description, save_weights
from helpers.messages.encoder import Encoder
from helpers.messages.units import check_texts
from helpers.packed import token_vectors
from helpers.settings import DATA
from helpers.splitters import GapSplitter
from helpers.words import words_of

FORMAT, HEAD_FORMAT = 1, 2  # the second: only a head, on an encoder's lower layers
WEIGHTS = Path("weights/one_pass.safetensors")
WINDOW, MARGIN = 64, 8  # words read at once, and the least context on each side of a gap
WORD_TOKENS = 6  # a longer word keeps its two ends, so that a window always fits


class Row(NamedTuple):
    """Words as the encoder reads them."""

    ids: list[int]
    capitals: list[int]  # 1 for each token of a word that starts with a capital
    starts: list[int]  # per gap, the position of the first token on its right


class GapScorer(nn.Module):
    """An encoder, and a small head that looks at the two tokens beside each gap."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder, self.bert = encoder, encoder.model
        width = self.bert.config.hidden_size
        self.head = nn.Sequential(nn.Linear(2 * width, 128), nn.GELU(), nn.Linear(128, 1))
        self.head.to(encoder.device)

    def rows(self, texts: Sequence[Sequence[str]]) -> list[Row]:
        """Tokenize lists of words. A word with no tokens (a zero-width space) becomes [UNK]."""
        tokenizer = self.encoder.tokenizer
        distinct = list(set(chain.from_iterable(texts)))
        ends = [
            word if len(word) < 10_000 else f"{word[:5000]} {word[-5000:]}" for word in distinct
        ]
        pieces = self.encoder.token_ids(ends, add_special_tokens=False)
        unknown, half = [tokenizer.unk_token_id], WORD_TOKENS // 2
        tokens = {
            word: ids[:half] + ids[-half:] if len(ids) > WORD_TOKENS else ids or unknown
            for word, ids in zip(distinct, pieces, strict=True)
        }
        cls, sep, rows = tokenizer.cls_token_id, tokenizer.sep_token_id, []
        for words in texts:
            ids, capitals, starts = [cls], [0], []
            for word in words:
                starts.append(len(ids))
                ids += tokens[word]
                capitals += [int(word[0].isupper())] * len(tokens[word])
            rows.append(Row([*ids, sep], [*capitals, 0], starts[1:]))
        return rows

    def forward(self, rows: list[Row]) -> list[Tensor]:
        """Per row and gap, the logit of "a new sentence or request starts here"."""
        logits = self.head(self.beside_gaps(rows))  # (all gaps, 1)
        return list(logits[:, 0].split([len(row.starts) for row in rows]))

    def beside_gaps(self, rows: list[Row]) -> Tensor:
        """The vectors of the two tokens beside each gap: (all gaps, 2 * width)."""
        # The vocabulary is lower case, so the segment ids, which one text leaves free, carry case.
        groups = []
        for _, equally_long in groupby(rows, lambda row: len(row.ids)):
            ids, capitals, _ = zip(*equally_long, strict=True)
            groups.append((torch.tensor(ids), torch.tensor(capitals)))
        hidden = token_vectors(self.bert, groups)
        starts, offset = [], 0
        for row in rows:
            starts += [offset + start for start in row.starts]
            offset += len(row.ids)
        right = torch.tensor(starts, dtype=torch.long, device=hidden.device)
        return torch.cat([hidden[right - 1], hidden[right]], dim=1)


class OnePassSplitter(GapSplitter):
    """A gap's score is minus its logit, so 1 / (1 + exp(score)) is the probability of a seam."""

    check = staticmethod(check_texts)  # refuses a text that is too long, before any work is done

    def __init__(
        self, weights: str | Path = DATA / WEIGHTS, device: str | torch.device | None = None
    ) -> None:
        self.weights = Path(weights).expanduser()
        self.record = record = read_description(self.weights)
        version = record["format"]
        if version not in (FORMAT, HEAD_FORMAT):
            raise ValueError(f"{weights} has format {version}; this version reads 1 and 2.")
        encoder = Encoder(record["encoder"], device, record.get("revision"))
        if version == HEAD_FORMAT:
            del encoder.model.encoder.layer[record["layers"] :]
        with torch.random.fork_rng(devices=[]):  # loading should not move the caller's seed
            self.scorer = GapScorer(encoder).eval()
        self._update = self.weights.read_bytes()  # kept for `save`, since the file may go
        _apply_update(self.scorer, load(self._update))
        self.device = encoder.device
        self.characters = version == HEAD_FORMAT  # as for `units_of`
        self.tokens_read = 0  # by the encoder, since this splitter was made

    def save(self, path: str | Path) -> None:
        """Write a copy of the weights to `path`, and their description beside it."""
        save_weights(path, self._update, json.dumps(self.record))

    @torch.inference_mode()
    def scores(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Per text, one score for each gap between words. The lowest is the cut."""
        words = words_of(texts)
        check_texts(map(" ".join, words))
        scores = [np.empty(len(text) - 1, dtype=np.float32) for text in words]
        views = [(n, *window) for n, text in enumerate(words) for window in windows(len(text))]
        rows = self.scorer.rows([words[n][start : start + WINDOW] for n, start, _ in views])
        for batch in self.scorer.encoder.batches([row.ids for row in rows], "Scoring gaps"):
            found = self.scorer([rows[k] for k in batch])
            on_host = torch.cat(found).cpu().split(list(map(len, found)))  # one copy, for speed
            for k, logits in zip(batch, on_host, strict=True):
                n, start, gaps = views[k]
                scores[n][gaps] = -logits.numpy()[gaps.start - start : gaps.stop - start]
                self.tokens_read += len(rows[k].ids)
        return scores


def windows(length: int) -> Iterator[tuple[int, slice]]:
    """For a text of `length` words: each window's first word, and the gaps that it decides."""
    start, first_gap = 0, 0
    while first_gap < length - 1:
        end = length - 1 if start + WINDOW >= length else start + WINDOW - MARGIN
        yield start, slice(first_gap, end)
        start, first_gap = end - MARGIN, end


def _apply_update(scorer: GapScorer, update: dict[str, Tensor]) -> None:
    """Add each layer's `up @ down` to its weights, and replace the other saved tensors."""
    state = scorer.state_dict()
    for name, tensor in update.items():
        layer, _, part = name.rpartition(".")
        if part == "up":
            weight = state[f"{layer}.weight"]
            weight += tensor.to(weight) @ update[f"{layer}.down"].to(weight)
        elif part != "down":
            state[name].copy_(tensor)
