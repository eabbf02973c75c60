"""The fine-tuning methods beside the published figures (notebooks 16 and 17)."""

from collections.abc import Collection

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from helpers.experiments.slovene import PUBLISHED, TaskResults
from helpers.plots import BLUE, GREEN, GREY, ORANGE
from helpers.statistics import interval

METHODS = {  # name, colour, marker
    "head": ("head alone", GREY, "v"),
    "full": ("full fine-tuning", BLUE, "o"),
    "adapter": ("adapter", GREEN, "s"),
    "fusion": ("fusion", ORANGE, "D"),
}


def beside_published(
    results: dict[str, TaskResults], methods: Collection[str], title: str
) -> Figure:
    """A panel for each task: our test F1 with its interval, and the study's, in percent."""
    figure, axes = plt.subplots(1, len(results), figsize=(9.4, 3.4), sharey=True, squeeze=False)
    for ax, (task, found) in zip(axes[0], results.items(), strict=True):
        for place, method in enumerate(methods):
            _, color, marker = METHODS[method]
            f1 = 100 * found.test_f1(method)
            ax.plot(interval(f1), [place, place], color=color)
            ax.plot(f1[0], place, marker, color=color)
            ax.text(f1[0], place - 0.15, f"{f1[0]:.1f}", ha="center", size=9)
            theirs = ax.plot(PUBLISHED[task][method], place + 0.18, "*", color="black", ms=9)
        train = found.settings["training_sentences"]
        test = len(found.settings["test"]["rows"])
        ax.set_xlabel(f"{task.upper()}: F1, % ({train:,} training and {test:,} test sentences)")
        ax.set_yticks(range(len(methods)), [METHODS[method][0] for method in methods])
        ax.set_ylim(len(methods) - 0.5, -0.6)
        ax.grid(axis="x")
    ours = ax.plot([], [], "o-", color=GREY)
    names = ["our stored run, with its 95% interval", "the study, with mBERT"]
    figure.legend(ours + theirs, names, loc="outside lower center", ncols=2)
    figure.suptitle(title)
    return figure
