"""The thesis's figures 5.2 to 5.5 from a stored run, with no model (`make figures`)."""

import json
import tomllib
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from matplotlib.colors import is_color_like
from matplotlib.figure import Figure

from helpers.evaluation import FINE_THRESHOLDS, THRESHOLDS, sweep
from helpers.experiments.visits import StoredSearch
from helpers.files import Record, digest
from helpers.plots.curves import (
    FIGURES,
    METHODS,
    TEXTS,
    loss_curve,
    opinosis_source,
    risk_curves,
    threshold_curves,
)
from helpers.settings import DATA


def read_look(path: Path | None) -> Record:
    """A TOML file of thresholds, names, colours and each figure's texts: see docs/figures.md."""
    try:
        look = tomllib.loads(path.read_text("utf-8-sig")) if path else {}
    except ValueError as error:
        raise ValueError(f"{path} is not TOML in UTF-8: {error}") from error
    known: dict[str, tuple[str, ...]] = dict.fromkeys([*FIGURES, "loss", "risk"], TEXTS)
    known |= {"names": (*METHODS, "rate", "guess"), "colors": (*METHODS,)}
    for section, entries in look.items():
        if section == "thresholds":
            numbers = isinstance(entries, list) and {*map(type, entries)} <= {int, float}
            if not (numbers and entries and 0 <= min(entries) <= max(entries) <= THRESHOLDS[-1]):
                raise ValueError(
                    f"{path}: thresholds is a list of numbers between 0 and {THRESHOLDS[-1]}."
                )
        elif section not in known or not isinstance(entries, dict):
            raise ValueError(f"{path}: [{section}] is not among {', '.join(known)}.")
        elif unknown := entries.keys() - set(known[section]):
            raise ValueError(f"{path}: [{section}] takes {known[section]}, not {min(unknown)!r}.")
    if odd := [color for color in look.get("colors", {}).values() if not is_color_like(color)]:
        raise ValueError(f"{path}: {odd[0]!r} is not a colour.")
    return look


def thesis_figures(
    stored: StoredSearch, folder: Path, corpus: str, look: Record
) -> Iterator[tuple[str, Figure]]:
    """Each figure with its file's name. `folder` holds the run."""
    source = opinosis_source(stored.settings["splitter"], corpus, len(stored.rows), stored.planned)
    table = sweep(stored.results, stored.truth, sorted(set(look.get("thresholds", THRESHOLDS))))
    names, colors = look.get("names"), look.get("colors")
    for measure, name in FIGURES.items():
        texts = look.get(measure, {})
        yield name, threshold_curves(table, measure, source, names=names, colors=colors, **texts)
    for path in *folder.glob("weights/*.safetensors"), *DATA.glob("weights/*.safetensors"):
        if digest(path) == stored.settings["weights_sha256"]:
            record = json.loads(path.with_suffix(".json").read_bytes())
            texts = {"xlabel": f"epoch, over {record['rows']:,} training texts (stored run)"}
            history, classes = record["history"], len(record["labels"])
            figure = loss_curve(
                history, classes, corpus, names=names, **texts | look.get("loss", {})
            )
            yield "07_fig5_2_loss", figure
            return
    print("Figure 5.2 is left out: this run's classifier is no longer there.")


def equal_coverage_figure(stored: StoredSearch, compared: pd.DataFrame, look: Record) -> Figure:
    """The risk curves of the methods in an `at_equal_coverage` table."""
    table = sweep({m: stored.results[m] for m in compared["method"]}, stored.truth, FINE_THRESHOLDS)
    rows = compared.set_index("method")
    verdict = {"a tie": "cannot be told from", "better": "beats", "worse": "loses to"}
    texts = {
        "title": f"At equal coverage, NSP {verdict[rows['verdict']['nsp']]} not cutting",
        "xlabel": f"coverage, % of {len(stored.rows):,} test texts",
        "legend": f"mean risk, {100 * rows['from_coverage']['nsp']:.0f} to 100% coverage",
    }
    styles: Record = {"names": look.get("names"), "colors": look.get("colors")}
    return risk_curves(table, rows["mean_risk"].to_dict(), **styles, **texts | look.get("risk", {}))
