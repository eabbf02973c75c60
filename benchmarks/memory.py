"""Peak memory of bert-large's splitter on the CPU, for some texts and ten times as many."""

import argparse
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from helpers.corpora import opinosis, train_test


def peak_bytes(texts: list[str]) -> int:
    from helpers import NspSplitter

    NspSplitter(device="cpu").scores(texts)
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, default=4)
    count = parser.parse_args().texts
    texts, peaks = train_test(opinosis())["test"]["text"], []
    for size in count, 10 * count:
        # A process of its own, since a peak never comes down again.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            peaks.append(process.submit(peak_bytes, texts[:size]).result())
        print(f"{size} texts: {peaks[-1] / 1e9:.2f} GB")
    print(f"ten times the texts: {peaks[1] / peaks[0]:.2f}x the memory")


if __name__ == "__main__":
    main()
