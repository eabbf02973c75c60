"""The public corpora of notebooks 10 to 12, each in a training, a validation and a test part."""

import json
import re
from collections.abc import Iterable

import conllu
import pandas as pd
from datasets import Dataset, DatasetDict

from helpers.corpora import fetch
from helpers.statistics import shuffled

CLINC = "clinc150/data_full.json"
CHAT = "topical-chat/valid_freq.json"
EWT = "ud-english-ewt/en_ewt-ud-{}.conllu"
MEQSUM = "meqsum/MeQSum_ACL2019_BenAbacha_Demner-Fushman.xlsx"
OUT_OF_SCOPE = "NO_NODES_DETECTED"  # HINT3's label for a query that fits no class
# MeQSum has no classes. A question's class is the one pattern that its short version matches.
QUESTION_TYPES = {
    "treatment": r"\btreat|\bcure|\btherap|\bmanage",
    "cause": r"\bcause",
    "information": "information (on|about)",
    "ingredients": "ingredient|gluten|contain",
    "prognosis": "prognosis|life expectancy",
    "symptoms": "symptoms of",
    "side effects": "side effect",
    "research": "research|clinical trial",
    "diagnosis": "diagnos",
    "dosage": r"dosage|\bdose",
    "genetic test": "genetic test",
    "manufacturer": "manufactur|who makes",
    "support": "support group|financial|organi[sz]ation",
    "find doctor": r"find (a )?(physician|doctor|specialist|hospital)|(physician|hospital)\(s\)",
}


def clinc150() -> DatasetDict:
    """Queries under 150 intents: columns `text` and `label`. The `oos_` parts fit no intent."""
    parts = json.loads(fetch(CLINC).read_text("utf-8"))
    return _labelled(**{name.replace("val", "validation"): rows for name, rows in parts.items()})


def banking77() -> DatasetDict:
    """Customers' questions under 77 intents. 3,000 of its training rows are for validation."""
    train, test = (_csv(f"banking77/{part}.csv") for part in ("train", "test"))
    train = shuffled(train)
    return _labelled(train=train[3000:], validation=train[:3000], test=test)


def hint3(bot: str) -> DatasetDict:
    """The training phrases of "sofmattress" or "curekart", and its real users' queries, halved."""
    real = shuffled(_csv(f"hint3/{bot}_test.csv"))
    train, half = _csv(f"hint3/{bot}_train.csv"), len(real) // 2
    return _labelled(train=train, validation=real[:half], test=real[half:])


def meqsum() -> DatasetDict:
    """Letters to a medical library, rule-labelled and halved. `short` is an expert's version."""
    rows = []
    for _, letter, short in pd.read_excel(fetch(MEQSUM)).itertuples(index=False):
        kinds = [kind for kind, signs in QUESTION_TYPES.items() if re.search(signs, short, re.I)]
        if len(kinds) == 1:
            text = " ".join(re.sub("SUBJECT:|MESSAGE:", " ", letter).split())
            rows.append({"text": text, "label": kinds[0], "short": short})
    rows, half = shuffled(rows), len(rows) // 2
    return DatasetDict(
        validation=Dataset.from_list(rows[:half]), test=Dataset.from_list(rows[half:])
    )


def xsid(language: str) -> DatasetDict:
    """Requests to an assistant, in "de" or "zh". It has no training part, so we train on valid."""
    parts = {}
    for name, part in ("train", "valid"), ("test", "test"):
        content = fetch(f"xsid/{language}.{part}.conll").read_text("utf-8")
        parts[name] = re.findall(r"(?m)^# text = (.*)\n# intent = (.*)$", content)
    return _labelled(**parts)


def _csv(name: str) -> list[list[str]]:
    return pd.read_csv(fetch(name), na_filter=False).to_numpy().tolist()


def _labelled(**parts: Iterable[Iterable[str]]) -> DatasetDict:
    return DatasetDict(
        {
            name: Dataset.from_list(
                [{"text": " ".join(text.split()), "label": label} for text, label in rows]
            )
            for name, rows in parts.items()
        }
    )


def topical_chat() -> DatasetDict:
    """Turns of small talk: columns `document` and `text`. Conversations divide 70/15/15."""
    conversations = json.loads(fetch(CHAT).read_text("utf-8")).values()
    documents = shuffled([turn["message"] for turn in c["content"]] for c in conversations)
    first, second = len(documents) * 70 // 100, len(documents) * 85 // 100
    return _parts(
        train=documents[:first], validation=documents[first:second], test=documents[second:]
    )


def ewt() -> DatasetDict:
    """Web sentences in order: columns `document` and `text`. Its dev file divides 85/15."""
    dev = shuffled(_ewt_documents("dev"))
    boundary = len(dev) * 85 // 100
    return _parts(train=dev[:boundary], validation=dev[boundary:], test=_ewt_documents("test"))


def _ewt_documents(part: str) -> list[list[str]]:
    documents: list[list[str]] = []
    for sentence in conllu.parse(fetch(EWT.format(part)).read_text("utf-8"), fields=["id"]):
        if "newdoc id" in sentence.metadata:
            documents.append([])
        documents[-1].append(sentence.metadata["text"])
    return documents


def _parts(**parts: list[list[str]]) -> DatasetDict:
    return DatasetDict(
        {
            name: Dataset.from_list(
                [
                    {"document": number, "text": " ".join(text.split())}
                    for number, texts in enumerate(documents)
                    for text in texts
                    if text.strip()
                ]
            )
            for name, documents in parts.items()
        }
    )
