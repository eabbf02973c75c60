"""The Chinese and Slovene corpora, with no held-out text left in a training part."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import conllu
from datasets import Dataset, DatasetDict

from helpers.corpora import fetch
from helpers.settings import DATA
from helpers.statistics import shuffled

Row = dict[str, Any]

TNEWS = {
    "train": "tnews/train.json",
    "validation": "tnews/dev.json",
    "test": "tnews/test_public.json",
}
NER = "ssj500k-ner/{}_ner.conll2002"
TREEBANK = "ud-slovenian-ssj/sl_ssj-ud-{}.conllu"
SUK = (
    "suk/SUK_ssj500k-tag_ud_dev.conllu",
    "suk/SUK_ssj500k-tag_ud_test.conllu",
    "suk/SUK_elexiswsd_ud_train.conllu",
)
FEATURES = ("case", "gender", "number", "person")
TASKS = ("ner", "upos", "xpos", "deprel", *FEATURES)
TREEBANK_VALIDATION = 282  # of its test file's 1,282 sentences


def tnews() -> DatasetDict:
    """Headlines in 14 classes: columns `row`, `text` and `label` (notebook 15)."""
    parts = {}
    for part, name in TNEWS.items():
        lines = map(json.loads, fetch(name).read_text("utf-8").strip().split("\n"))
        # The files number their labels differently, so only the names can be compared.
        parts[part] = shuffled(
            {"row": row, "text": line["sentence"], "label": line["label_desc"][len("news_") :]}
            for row, line in enumerate(lines)
            if line["label_desc"] != "news_stock"
        )
    parts["validation"] = _without(parts["validation"], parts["test"], _text)
    parts["train"] = _without(parts["train"], parts["validation"] + parts["test"], _text)
    return _datasets(parts)


def slovene() -> dict[str, DatasetDict]:
    """For each of TASKS, its sentences: columns `row`, `words`, and one of tags for the task.

    The two corpora overlap and fusion mixes their adapters, so a sentence that either one holds
    out is trained on by neither (notebooks 16 and 17).
    """
    files = {"train": "train", "validation": "dev", "test": "test"}
    ner = {part: shuffled(_entities(fetch(NER.format(name)))) for part, name in files.items()}
    rest = shuffled(_treebank(fetch(TREEBANK.format("test"))))
    treebank = {
        "train": shuffled(_treebank(fetch(TREEBANK.format("dev")))),
        "validation": rest[:TREEBANK_VALIDATION],
        "test": rest[TREEBANK_VALIDATION:],
    }
    tests = ner["test"] + treebank["test"]
    held_out = tests + ner["validation"] + treebank["validation"]
    for corpus in ner, treebank:
        corpus["train"] = _without(corpus["train"], held_out, _letters)
        corpus["validation"] = _without(corpus["validation"], tests, _letters)
    return dict.fromkeys(TASKS, _datasets(treebank)) | {"ner": _datasets(ner)}


def with_suk(corpora: dict[str, DatasetDict], most: int | None = None) -> dict[str, DatasetDict]:
    """`slovene()`, and up to `most` more training sentences from SUK for every task but NER."""
    ner, treebank = corpora["ner"], corpora["upos"]
    own = treebank["train"].to_list()
    known = [row for part in (ner["validation"], ner["test"], *treebank.values()) for row in part]
    more = [row for name in SUK for row in _treebank(fetch(name))]
    more = shuffled(row | {"row": -number} for number, row in enumerate(more, 1))
    more = _without(more, known, _letters)[:most]
    parsed = [row for row in more if "_" not in row["deprel"]]  # two of the files have no syntax
    tagged, with_syntax = (
        DatasetDict({**treebank, "train": Dataset.from_list(shuffled(own + rows))})
        for rows in (more, parsed)
    )
    return dict.fromkeys(TASKS, tagged) | {"deprel": with_syntax, "ner": ner}


def sample_headlines() -> DatasetDict:
    """A few model-written headlines, shaped like `tnews()`: of each class's 6, 4 are to train."""
    lines = (DATA / "headlines.tsv").read_text("utf-8").splitlines()[1:]
    rows = [
        {"row": row, "text": text, "label": label}
        for row, (label, text) in enumerate(line.split("\t") for line in lines)
    ]
    return _datasets(_divided(rows))


def sample_slovene() -> dict[str, DatasetDict]:
    """A few model-written, model-labelled sentences, shaped like `slovene()`."""
    rows = _treebank(DATA / "slovene.conllu", with_entities=True)
    return dict.fromkeys(TASKS, _datasets(_divided(rows)))


def _entities(path: Path) -> list[Row]:
    rows = []
    for row, block in enumerate(path.read_text("utf-8").strip().split("\n\n")):
        words, tags = zip(*(line.rsplit(" ", 1) for line in block.split("\n")), strict=True)
        # The study leaves out `misc` and `deriv-per`.
        kept = [tag.upper() if tag[2:] in ("per", "loc", "org") else "O" for tag in tags]
        rows.append({"row": row, "words": list(words), "ner": kept})
    return rows


def _treebank(path: Path, with_entities: bool = False) -> list[Row]:
    """The real treebank's entities are not read: many of its sentences were never marked."""
    rows = []
    for row, sentence in enumerate(conllu.parse(path.read_text("utf-8"))):
        words = sentence.filter(id=lambda number: isinstance(number, int))
        tags = {name: [word[name] for word in words] for name in ("upos", "xpos", "deprel")}
        for name in FEATURES:
            tags[name] = [(word["feats"] or {}).get(name.title(), "_") for word in words]
        if with_entities:
            tags["ner"] = [word["misc"]["NER"] for word in words]
        rows.append({"row": row, "words": [word["form"] for word in words], **tags})
    return rows


def _text(row: Row) -> str:
    return row["text"]


def _letters(row: Row) -> str:
    """The corpora differ in their quotation marks, and in where they cut words."""
    return "".join(filter(str.isalnum, "".join(row["words"]))).lower()


def _without(rows: list[Row], others: list[Row], key: Callable[[Row], str]) -> list[Row]:
    taken = set(map(key, others))
    return [row for row in rows if key(row) not in taken]


def _divided(rows: list[Row]) -> dict[str, list[Row]]:
    train = shuffled(row for row in rows if row["row"] % 6 < 4)
    return {"train": train, "validation": rows[4::6], "test": rows[5::6]}


def _datasets(parts: dict[str, list[Row]]) -> DatasetDict:
    return DatasetDict({part: Dataset.from_list(rows) for part, rows in parts.items()})
