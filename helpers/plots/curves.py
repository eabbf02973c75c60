"""The measures over the threshold (notebook 09). `make figures` redraws them from stored visits."""

from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from helpers.evaluation import load_search, sweep
from helpers.plots import BLUE, GREEN, GREY, INDIGO, ORANGE, PINK, RED, SKY, render

# Name, colour and marker of each method. Punkt's hollow squares let the plain curve show through.
METHODS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "plain": ("plain classifier", GREY, {"marker": "o", "markersize": 4}),
    "punkt": ("sentences (Punkt)", GREEN, {"marker": "s", "mfc": "none", "mec": GREEN, "lw": 0}),
    "clauses": ("clauses", ORANGE, {"marker": "^"}),
    "nsp": ("NSP search", BLUE, {"marker": "D", "markersize": 5}),
    "middle": ("middle gap", SKY, {"marker": "v"}),
    "random": ("random gap", PINK, {"marker": "x", "mec": PINK}),
    "tfidf": ("TF-IDF", "black", {"marker": "+", "mec": "black"}),
    "one pass": ("one-pass search", RED, {"marker": "P"}),
    "spans": ("span search", INDIGO, {"marker": "o", "mfc": "none", "mec": INDIGO, "ls": "--"}),
}
FIGURES = {
    "precision": "09_fig5_3_precision",
    "accuracy": "09_fig5_4_accuracy",
    "f1": "09_fig5_5_f1",
}
_AXES = {
    "precision": ("precision", "TP / (TP + FP)"),
    "accuracy": ("accuracy", "TP / all texts"),
    "recall": ("recall", "TP / (TP + FN)"),
    "f1": ("F1", "harmonic mean of precision and recall"),
    "coverage": ("coverage", "accepted texts / all texts"),
}


def threshold_curves(table: pd.DataFrame, measure: str, source: str, focus: str = "nsp") -> Figure:
    """One curve for each method in a `sweep` table, titled with the largest effect of `focus`."""
    figure, ax = plt.subplots(figsize=(8, 4.4))
    for method, rows in table.groupby("method", sort=False):
        name, color, style = METHODS.get(str(method), (method, None, {}))
        sns.lineplot(rows, x="threshold", y=measure, label=name, color=color, ax=ax, **style)

    name, meaning = _AXES[measure]
    curves = table.pivot(index="threshold", columns="method", values=measure)
    gain = 100 * (curves[focus] - curves["plain"]).dropna()
    at = gain.abs().idxmax()
    effect = f"{'raises' if gain[at] > 0 else 'lowers'} {name} by up to {abs(gain[at]):.1f} points"
    title = f"{effect}, at threshold {at:g}" if gain[at] else f"does not change {name}"
    figure.suptitle(f"The {METHODS[focus][0]} {title}", x=0.075, ha="left")
    subtitle = f"{table['texts'].iloc[0]:,} {source}"
    ax.set_title(subtitle, size=9, weight="normal", color=GREY, pad=4, parse_math=False)
    ax.set(xlabel="threshold", ylabel=f"{name}: {meaning}", xticks=[n / 10 for n in range(10)])
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.grid(axis="y")
    return figure


def opinosis_source(splitter: str) -> str:
    """What figures 5.3 to 5.5 say under their titles."""
    return f"Opinosis test texts, from stored visits; cuts by {splitter.split('/')[-1]}"


if __name__ == "__main__":
    stored = load_search()
    measures, source = (
        sweep(stored.results, stored.truth),
        opinosis_source(stored.settings["splitter"]),
    )
    for measure, file_name in FIGURES.items():
        render(threshold_curves(measures, measure, source), file_name)
        print(f"Drew {file_name}.png from {len(stored.rows)} texts.")
