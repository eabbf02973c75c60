"""The thesis's figures 5.2 to 5.5 from a stored run, with no model (`make figures`)."""

import json
import tomllib
from collections import defaultdict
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

# What each section of a look file may hold.
SECTIONS: Record = dict.fromkeys([*FIGURES, "loss", "risk"], TEXTS)
SECTIONS["names"] = (*METHODS, "rate", "guess")
SECTIONS["colors"] = tuple(METHODS)
VERDICTS = {"a tie": "cannot be told from", "better": "beats", "worse": "loses to"}


def read_look(path: Path | None) -> Record:
    """A TOML file of thresholds, names, colours and each figure's texts: see docs/figures.md."""
    try:
        look = tomllib.loads(path.read_text("utf-8-sig")) if path else {}
    except ValueError as error:
        raise ValueError(f"{path} is not TOML in UTF-8: {error}") from error
    thresholds = look.pop("thresholds", list(THRESHOLDS))
    numbers = isinstance(thresholds, list) and {*map(type, thresholds)} <= {int, float}
    if not (numbers and thresholds and all(0 <= one <= THRESHOLDS[-1] for one in thresholds)):
        raise ValueError(f"{path}: thresholds is a list of numbers between 0 and {THRESHOLDS[-1]}.")
    for section, entries in look.items():
        if section not in SECTIONS or not isinstance(entries, dict):
            raise ValueError(f"{path}: [{section}] is not among {', '.join(SECTIONS)}.")
        for key, value in entries.items():
            if key not in SECTIONS[section]:
                raise ValueError(f"{path}: [{section}] takes {SECTIONS[section]}, not {key!r}.")
            if section == "colors" and not is_color_like(value):
                raise ValueError(f"{path}: {value!r} is not a colour.")
    # A section that the file lacks is empty.
    return defaultdict(dict, look, thresholds=sorted(set(thresholds)))


def thesis_figures(
    stored: StoredSearch, folder: Path, corpus: str, look: Record
) -> Iterator[tuple[str, Figure]]:
    """Each figure with its file's name. `folder` holds the run."""
    source = opinosis_source(stored.settings["splitter"], corpus, len(stored.rows), stored.planned)
    table = sweep(stored.results, stored.truth, look["thresholds"])
    names = look["names"]
    for measure, name in FIGURES.items():
        figure = threshold_curves(
            table, measure, source, names=names, colors=look["colors"], **look[measure]
        )
        yield name, figure
    for path in *folder.glob("weights/*.safetensors"), *DATA.glob("weights/*.safetensors"):
        if digest(path) == stored.settings["weights_sha256"]:
            record = json.loads(path.with_suffix(".json").read_bytes())
            texts = {"xlabel": f"epoch, over {record['rows']:,} training texts (stored run)"}
            texts |= look["loss"]
            figure = loss_curve(
                record["history"], len(record["labels"]), corpus, names=names, **texts
            )
            yield "07_fig5_2_loss", figure
            return
    print("Figure 5.2 is left out: this run's classifier is no longer there.")


def equal_coverage_figure(stored: StoredSearch, compared: pd.DataFrame, look: Record) -> Figure:
    """The risk curves of a run's methods. `compared` is their `at_equal_coverage` table."""
    table = sweep(stored.results, stored.truth, FINE_THRESHOLDS)
    rows = compared.set_index("method")
    nsp = rows.loc["nsp"]
    texts = {
        "title": f"At equal coverage, NSP {VERDICTS[nsp['verdict']]} not cutting",
        "xlabel": f"coverage, % of {len(stored.rows):,} test texts",
        "legend": f"mean risk, {100 * nsp['from_coverage']:.0f} to 100% coverage",
    }
    texts |= look["risk"]
    return risk_curves(
        table, rows["mean_risk"], names=look["names"], colors=look["colors"], **texts
    )
