"""A splitter for another language, trained on the user's own rows, joined (notebook 13)."""

import random
from collections.abc import Sequence

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from helpers.messages.encoder import Encoder
from helpers.messages.joined import bare, other_requests, remarks
from helpers.messages.one_pass import WINDOW, GapScorer, OnePassSplitter
from helpers.messages.units import units_of
from helpers.settings import progress

LAYERS, MESSAGES, EPOCHS, BATCH = 5, 1500, 12, 256
EAGERNESS = 2.0  # added to every logit: new rows show their seams less plainly than these


def fit_seams(texts: Sequence[str], name: str, seed: int = 0) -> OnePassSplitter:
    """Train only the head. A share of English parts keeps a small file from being memorised."""
    encoder = Encoder(name)
    # A sentence encoder's upper layers give all tokens nearly one vector, which hides the seams.
    del encoder.model.encoder.layer[LAYERS:]
    generator, english = random.Random(seed), remarks() + other_requests()
    own = min(0.8, len(texts) / 200)
    messages, seams = [], []
    for _ in range(MESSAGES):
        pool = texts if generator.random() < own else english
        parts = generator.choices(pool, k=generator.choice([1, 2, 2, 3]))
        parts = [bare(part) or part for part in parts] if generator.random() < 0.5 else parts
        cut = [units_of(part, characters=True)[0][: WINDOW // 2] for part in parts]
        messages.append([unit for part in cut for unit in part][:WINDOW])
        seams.append([n == 0 for part in cut for n in range(len(part))][1:WINDOW])

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        scorer = GapScorer(encoder)
        rows = scorer.rows(messages)
        batches = list(encoder.batches([row.ids for row in rows]))
        with torch.no_grad(), progress("Learning seams", "batch", len(batches)) as bar:
            found = []
            for batch in batches:
                found.append(scorer.beside_gaps([rows[n] for n in batch]).cpu())
                bar.update()
        gaps, head = torch.cat(found), scorer.head.cpu()
        truth = torch.tensor([float(seam) for batch in batches for n in batch for seam in seams[n]])
        weights = 1 + 11 * truth  # a false seam costs little, since the whole text is read too
        optimizer = torch.optim.AdamW(head.parameters(), 4e-3)
        with torch.enable_grad():
            for _ in range(EPOCHS):
                for some in torch.randperm(len(truth)).split(BATCH):
                    logits = head(torch.dropout(gaps[some], 0.3, True))[:, 0]
                    optimizer.zero_grad()
                    binary_cross_entropy_with_logits(logits, truth[some], weights[some]).backward()
                    optimizer.step()
    head.state_dict()["2.bias"].add_(EAGERNESS)
    return OnePassSplitter.with_head(encoder, head)
