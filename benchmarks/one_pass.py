"""The one-pass splitter against batched NSP, and on ever longer texts. It wants idle cores."""

from functools import partial
from itertools import pairwise

from timing import race

from helpers import NspSplitter, OnePassSplitter
from helpers.corpora import opinosis, train_test
from helpers.devices import describe
from helpers.messages.joined import pairs
from helpers.messages.public_data import clinc150
from helpers.settings import BERT_BASE


def main() -> None:
    nsp, one_pass = NspSplitter(BERT_BASE), OnePassSplitter()
    print(f"{BERT_BASE} against {one_pass.record['encoder']}, {describe(one_pass.device)}")
    reviews = list(train_test(opinosis())["test"]["text"])
    for name, texts in {
        "CLINC150 pairs": [message.text for message in pairs(clinc150()["test"], 50)],
        "Opinosis texts": reviews[:20],
    }.items():
        ways = {"nsp": partial(nsp.scores, texts), "one pass": partial(one_pass.scores, texts)}
        seconds = race(ways, rounds=2)[0]
        print(f"{len(texts)} {name}: {seconds['nsp'] / seconds['one pass']:.0f}x, {seconds}")

    words, times = " ".join(reviews).split() * 4, {}
    for count in 100, 1_000, 10_000, 100_000:
        way = partial(one_pass.scores, [" ".join(words[:count])])
        times[count] = race({"one pass": way}, rounds=3 if count < 10_000 else 1)[0]["one pass"]
    for short, long in pairwise(times):
        print(
            f"{short:,} to {long:,} words: {times[long] / times[short]:.1f}x, {times[long]:.2f} s"
        )


if __name__ == "__main__":
    main()
