"""The thesis's curves: the loss, the measures over the threshold, and risk over coverage."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, PercentFormatter

from helpers.evaluation import THRESHOLDS
from helpers.plots import BLUE, GREEN, GREY, INDIGO, NUMBERS, ORANGE, PINK, RED, SKY, WINE

HOLLOW = {"mfc": "none", "mec": "auto"}  # no face, and an edge in the curve's own colour
BAND: dict[str, Any] = {"alpha": 0.12, "lw": 0, "label": ""}
# Name, colour and marker of each method. Punkt's hollow squares let the plain curve show through.
METHODS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "plain": ("plain classifier", GREY, {"marker": "o", "markersize": 4}),
    "punkt": ("sentences (Punkt)", GREEN, {"marker": "s", **HOLLOW, "lw": 0}),
    "clauses": ("clauses", ORANGE, {"marker": "^"}),
    "nsp": ("NSP search", BLUE, {"marker": "D", "markersize": 5}),
    "middle": ("middle gap", SKY, {"marker": "v"}),
    "random": ("random gap", PINK, {"marker": "x", "mec": "auto"}),
    "tfidf": ("TF-IDF", "black", {"marker": "+", "mec": "auto"}),
    "one pass": ("one-pass search", RED, {"marker": "P"}),
    "spans": ("span search", INDIGO, {"marker": "o", **HOLLOW, "ls": "--"}),
    "readings": ("vote of readings", WINE, {"marker": "s", **HOLLOW, "ls": "--"}),
}
# For methods of your own: three of ours that the thesis does not use, then more of Paul Tol's.
SPARE_COLORS = (RED, INDIGO, "#999933", WINE, "#44AA99", "#AA4499", "#DDCC77", "#117733")
FIGURES = {
    "precision": "09_fig5_3_precision",
    "accuracy": "09_fig5_4_accuracy",
    "f1": "09_fig5_5_f1",
}
AXES = {
    "precision": "precision: TP / (TP + FP)",
    "accuracy": "accuracy: TP / all texts",
    "recall": "recall: TP / (TP + FN)",
    "f1": "F1: harmonic mean of precision and recall",
    "coverage": "coverage: accepted texts / all texts",
}
TEXTS = ("title", "subtitle", "xlabel", "ylabel", "legend")
ByMethod = Mapping[str, str] | None


def threshold_curves(
    table: pd.DataFrame,
    measure: str,
    source: str,
    focus: str = "nsp",
    *,
    names: ByMethod = None,
    colors: ByMethod = None,
    **texts: str,
) -> Figure:
    """One curve for each method in a `sweep` table, titled with the largest effect of `focus`.

    `names` and `colors` replace those of METHODS, and `texts` any of TEXTS.
    """
    figure, ax = plt.subplots(figsize=(8, 4.4))
    colors = colors_of(table["method"], colors)
    band = table.filter([f"{measure}_low", f"{measure}_high"]).columns  # from `with_intervals`
    for method, rows in table.groupby("method", sort=False):
        sns.lineplot(rows, x="threshold", y=measure, ax=ax, **_style(method, names, colors))
        if len(band):
            ax.fill_between("threshold", *band, data=rows, color=colors[method], **BAND)
    if set(table["threshold"]) == set(THRESHOLDS):
        ax.set_xticks(THRESHOLDS[::2])
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.grid(axis="y")
    ax.legend()

    name = AXES[measure].split(":")[0]
    curves = table.pivot(index="threshold", columns="method", values=measure)
    title = f"{name} over the threshold"
    if {focus, "plain"} <= set(curves):
        gain = (curves[focus] - curves["plain"]).fillna(0)
        title = f"{subject_of(focus, names, 'The')} {_effect(gain, name)}"
    usual = {
        "title": title,
        "subtitle": f"{table['texts'].iloc[0]:,} {source}",
        "xlabel": "threshold",
        "ylabel": AXES[measure],
    }
    return _labelled(
        figure, table[["method", "threshold", measure, *band, "texts"]], **usual | texts
    )


def _effect(gain: pd.Series, measure: str) -> str:
    """The largest gain or loss over the thresholds, in words."""
    at = gain.abs().idxmax()
    points = 100 * gain[at]
    if not points:
        return f"does not change {measure}"
    verb = "raises" if points > 0 else "lowers"
    return f"{verb} {measure} by up to {abs(points):.1f} points, at threshold {at:g}"


def risk_curves(
    table: pd.DataFrame,
    mean_risk: Mapping[str, float],
    *,
    names: ByMethod = None,
    colors: ByMethod = None,
    **texts: str,
) -> Figure:
    """Risk over coverage, from a table with the columns `method`, `coverage` and `precision`."""
    figure, ax = plt.subplots(figsize=(8, 4.4))
    colors = colors_of(table["method"], colors)
    risks = 1 - table.filter(["precision", "precision_high", "precision_low"])
    risks = risks.set_axis(["risk", "risk_low", "risk_high"][: risks.shape[1]], axis="columns")
    table = pd.concat([table[["method", "coverage"]], risks], axis="columns")
    for method, rows in table.groupby("method", sort=False):
        style = _style(method, names, colors)
        style["label"] += f": {mean_risk[method]:.1%}"
        coverage, risk, *band = 100 * rows.drop(columns="method").to_numpy().T
        ax.plot(coverage, risk, markevery=3, **style)
        if band:
            ax.fill_between(coverage, *band, color=colors[method], **BAND)
    ax.legend(alignment="left")
    ax.set_xlim(5, 101)
    ax.grid(axis="y")
    usual = {
        "xlabel": "coverage, %",
        "ylabel": "risk: wrong answers, % of those given",
        "legend": "mean risk",
    }
    return _labelled(figure, table, **usual | texts)


def loss_curve(
    history: Sequence[Mapping[str, float]],
    classes: int,
    corpus: str,
    others: Mapping[str, Sequence] | None = None,
    *,
    names: ByMethod = None,
    colors: ByMethod = None,
    **texts: str,
) -> Figure:
    """The thesis classifier's training loss, with a colour for each learning rate.

    `others` has the histories of more classifiers, by name. Each gets a line.
    """
    names = {"rate": "rate", "guess": "loss of an even guess", **(names or {})}
    table = pd.DataFrame(history)
    table.insert(0, "epoch", table.index + 1)
    figure, ax = plt.subplots(figsize=(8, 3.6))
    ax.plot("epoch", "loss", data=table, color=GREY, lw=1, label="")
    ax.set_prop_cycle(color=[BLUE, ORANGE, GREEN], marker=["o", "s", "^"])
    for rate, rows in table.groupby("rate", sort=False):
        ax.plot("epoch", "loss", data=rows, ls="", markersize=5, label=f"{names['rate']} {rate:g}")
    for name, epochs in (others or {}).items():
        other = pd.DataFrame(epochs).assign(epoch=range(1, len(epochs) + 1), method=name)
        style = _style(name, names, colors_of([name], colors))
        style["marker"] = ""
        ax.plot("epoch", "loss", data=other, **style)
        table = pd.concat([table, other])
    ax.axhline(math.log(classes), color=RED, ls=":", lw=1.2, label=names["guess"])
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 2.5, 5, 10], integer=True))
    ax.set_ylim(0, None)
    ax.legend(loc="center right")
    usual = {
        "title": f"{corpus}: the loss falls to {history[-1]['loss']:.2f}, "
        f"and training stops after {len(history)} epochs",
        "xlabel": "epoch",
        "ylabel": "mean training loss",
    }
    return _labelled(figure, table, **usual | texts)


def colors_of(methods: Iterable[str], chosen: ByMethod = None) -> dict[str, Any]:
    """A colour for each method: the chosen one, else its usual one, else one that no other has."""
    methods = list(dict.fromkeys(methods))
    colors = {method: METHODS[method][1] for method in methods if method in METHODS}
    colors.update(chosen or {})
    palette = [*SPARE_COLORS, *sns.color_palette("husl", len(methods)).as_hex()]
    spare = [color for color in palette if color not in colors.values()]
    for method in methods:
        if method not in colors:
            colors[method] = spare.pop(0)
    return colors


def name_of(method: str, names: ByMethod = None) -> str:
    """What a legend calls a method."""
    return (names or {}).get(method, METHODS.get(method, [method])[0])


def subject_of(method: str, names: ByMethod = None, article: str = "the") -> str:
    """What a sentence calls it. A name of your own may be any words, so it stands in quotes."""
    name = name_of(method, names)
    return f"{article} {name}" if method in METHODS else f"“{name}”"


def _style(method: str, names: ByMethod, colors: Mapping[str, str]) -> dict[str, Any]:
    # A variant often follows one of our curves, which shows through its dashes.
    marks = METHODS[method][2] if method in METHODS else {"ls": "--", "lw": 1.6}
    return marks | {"label": name_of(method, names), "color": colors[method]}


def _labelled(
    figure: Figure,
    numbers: pd.DataFrame,
    xlabel: str,
    ylabel: str,
    title: str = "",
    subtitle: str = "",
    legend: str = "",
) -> Figure:
    NUMBERS[figure] = numbers
    ax: Any = figure.gca()
    if subtitle:
        figure.suptitle(title, x=0.075, ha="left")
        ax.set_title(subtitle, size=9, weight="normal", color=GREY, pad=4)
    else:
        ax.set_title(title)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.get_legend().set_title(legend)
    for text in figure.findobj(Text):
        text.set_parse_math(False)  # a "$" in a user's title stays a "$"
    return figure


def opinosis_source(
    splitter: str, corpus: str = "Opinosis", texts: int = 0, planned: int = 0
) -> str:
    """What figures 5.3 to 5.5 say under their titles, after the number of texts."""
    partial = f" (a partial run, of {planned:,})" if texts < planned else ""
    return f"{corpus} test texts{partial}, from stored visits; cuts by {splitter.split('/')[-1]}"
