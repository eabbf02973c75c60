"""The thesis's figures 5.2 to 5.5 and the risk curve, from a run's visits. Loads no model."""

import tomllib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from matplotlib.colors import is_color_like
from matplotlib.figure import Figure

from helpers.evaluation import FINE_THRESHOLDS, THRESHOLDS, sweep, with_intervals
from helpers.experiments.visits import StoredSearch
from helpers.files import Record, digest, read_description
from helpers.plots.curves import (
    FIGURES,
    METHODS,
    TEXTS,
    colors_of,
    loss_curve,
    name_of,
    opinosis_source,
    risk_curves,
    subject_of,
    threshold_curves,
)
from helpers.settings import DATA

VERDICTS = {"cannot tell": "cannot be told from", "better": "beats", "worse": "loses to"}


def read_look(path: str | Path | None, variants: Iterable[str] = ()) -> Record:
    """A TOML file of thresholds, names, colours and each figure's texts: see docs/figures.md."""
    sections: Record = dict.fromkeys([*FIGURES, "loss", "risk"], TEXTS)  # and what each may hold
    sections["colors"] = (*METHODS, *variants)
    sections["names"] = (*sections["colors"], "rate", "guess")
    try:
        look = tomllib.loads(Path(path).expanduser().read_text("utf-8-sig")) if path else {}
    except ValueError as error:
        raise ValueError(f"{path} is not TOML in UTF-8: {error}") from error
    thresholds = look.pop("thresholds", list(THRESHOLDS))
    numbers = isinstance(thresholds, list) and {*map(type, thresholds)} <= {int, float}
    if not (numbers and thresholds and all(0 <= one <= THRESHOLDS[-1] for one in thresholds)):
        raise ValueError(f"{path}: thresholds is a list of numbers between 0 and {THRESHOLDS[-1]}.")
    for section, entries in look.items():
        if section not in sections or not isinstance(entries, dict):
            raise ValueError(f"{path}: [{section}] is not among {', '.join(sections)}.")
        for key, value in entries.items():
            if key not in sections[section]:
                raise ValueError(f"{path}: [{section}] takes {sections[section]}, not {key!r}.")
            if section == "colors" and not is_color_like(value):
                raise ValueError(f"{path}: {value!r} is not a colour.")
    # A section that the file lacks is empty.
    return defaultdict(dict, look, thresholds=sorted(set(thresholds)))


def thesis_figures(
    run: StoredSearch,
    folder: Path,
    corpus: str,
    look: Record,
    bands: bool = False,
    histories: Record | None = None,
) -> dict[str, Figure]:
    """Each figure by its file's name. `folder` holds the run. `histories` are more loss curves."""
    source = opinosis_source(run.settings["splitter"], corpus, len(run.rows), run.planned)
    table = sweep(run.results, run.truth, look["thresholds"])
    table = with_intervals(table) if bands else table
    style = {"names": look["names"], "colors": colors_of(run.results, look["colors"])}
    figures = {}
    for measure, name in FIGURES.items():
        figures[name] = threshold_curves(table, measure, source, **style, **look[measure])
    for path in *folder.glob("weights/*.safetensors"), *DATA.glob("weights/*.safetensors"):
        if digest(path) == run.settings["weights_sha256"]:
            record = read_description(path)
            texts = {"xlabel": f"epoch, over {record['rows']:,} training texts (stored run)"}
            figures["07_fig5_2_loss"] = loss_curve(
                record["history"],
                len(record["labels"]),
                corpus,
                histories,
                **style,
                **texts | look["loss"],
            )
            return figures
    print("Figure 5.2 is left out: this run's classifier is no longer there.")
    return figures


def risk_figure(
    run: StoredSearch, compared: pd.DataFrame, against: str, look: Record, bands: bool
) -> Figure:
    """The risk curves of a run's methods. `compared` is the "mean risk" part of their table."""
    table = sweep(run.results, run.truth, FINE_THRESHOLDS)
    table = with_intervals(table) if bands else table
    focus = "plain" if against == "nsp" else "nsp"
    finding = VERDICTS[compared["verdict"][focus]]
    names = {}
    for method, start in compared["from_coverage"].items():
        names[method] = f"{name_of(method, look['names'])}, from {start:.0%}"
    texts = {
        "title": f"At equal coverage, {subject_of(focus)} {finding} {subject_of(against)}",
        "xlabel": f"coverage, % of {len(run.truth):,} test texts",
        "legend": "mean risk, up to 100% coverage",
    }
    texts |= look["risk"]
    return risk_curves(table, compared["value"], names=names, colors=look["colors"], **texts)
