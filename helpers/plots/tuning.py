"""The fine-tuning methods beside the published figures (notebooks 16 and 17)."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from helpers.plots import BLUE, GREEN, GREY, ORANGE

METHODS = {  # name, colour, marker
    "head": ("head alone", GREY, "v"),
    "full": ("full fine-tuning", BLUE, "o"),
    "adapter": ("adapter", GREEN, "s"),
    "fusion": ("fusion", ORANGE, "D"),
}
Row = tuple[str, float, float, float, float]  # method, F1, its interval's ends, published F1


def beside_published(panels: dict[str, Sequence[Row]], title: str) -> Figure:
    """For each panel's label, our F1 with its interval, and the study's. All are in percent."""
    figure, axes = plt.subplots(1, len(panels), figsize=(9.4, 3.4), sharey=True, squeeze=False)
    for ax, (label, rows) in zip(axes[0], panels.items(), strict=True):
        names = []
        for place, (method, value, low, high, published) in enumerate(rows):
            name, color, marker = METHODS[method]
            names.append(name)
            ax.plot([low, high], [place, place], color=color)
            ax.plot(value, place, marker, color=color)
            ax.annotate(
                f"{value:.1f}",
                (value, place),
                (0, 7),
                textcoords="offset points",
                ha="center",
                size=9,
            )
            theirs = ax.plot(published, place + 0.18, "*", color="black", markersize=9)
        ax.set_yticks(range(len(rows)), names)
        ax.set(xlabel=label, ylim=(len(rows) - 0.5, -0.6))
        ax.grid(axis="x")
    ours = ax.plot([], [], "o-", color=GREY)
    names = ["our stored run, with its 95% interval", "the study, with mBERT"]
    figure.legend(ours + theirs, names, loc="outside lower center", ncols=2)
    figure.suptitle(title)
    return figure
