"""The user's loop: evaluate a model, calibrate it on real traffic, and answer a table."""

import csv
import json

import openpyxl
import pandas as pd
import pytest
from scipy.stats import binomtest
from test_cli import run as run
from test_model import FORMAT_1, SHOP
from test_tables import delimited

from helpers import evaluate_model, load_model, train_model
from helpers.messages.summaries import evaluation_report, training_report

TRAFFIC = [
    (SHOP["text"][0], SHOP["label"][0]),  # a training row
    ("how much would two skylights cost me", "Pricing"),
    ("what is the price of a bay window", "Discount"),  # answered rightly, so a confusion
    ("is there a discount on mattresses", "other"),  # accepted, so a mistake
    ("please book a table for two tonight", "other"),
]


def test_evaluate_counts_an_accepted_stray_as_a_mistake(run, tmp_path):
    (tmp_path / "real.csv").write_text(delimited(TRAFFIC, ("query", "class")))
    [line] = run("evaluate", "real.csv", "--out-of-scope", "other", "--json")
    found = json.loads(line)
    assert (found["accuracy"], found["precision"], found["coverage"]) == (2 / 3, 2 / 4, 4 / 5)
    assert found["intervals"]["coverage"] == pytest.approx(binomtest(4, 5).proportion_ci())
    assert (found["in_training"], found["training_examples"]) == (1, [TRAFFIC[0][0]])
    assert {(c["label"], c["answer"], *c["examples"]) for c in found["confusions"]} == {
        ("Discount", "Pricing", TRAFFIC[2][0]),
        ("other", "Discount", TRAFFIC[3][0]),
    }
    report = "\n".join(run("evaluate", "real.csv"))
    for part in "whole text", "1 row also served in training", "no class 'other'", TRAFFIC[2][0]:
        assert part in report


def test_a_model_of_format_1_can_be_evaluated():
    found = evaluate_model(load_model(FORMAT_1), ["I need a refund."], ["Rückgabe"])
    assert (found["accuracy"], found["in_training"]) == (1, None)
    assert "cannot tell which rows" in " ".join(evaluation_report(found))


def test_calibration_proves_its_promise_on_traffic_with_strays(run, tmp_path):
    rows = [row for row in zip(SHOP["text"], SHOP["label"], strict=True) if row[1] != "Small Talk"]
    goods = "shoes bikes sofas flights books carpets phones tyres lamps tickets".split()
    asks = "is there a discount on {}", "I would like to return my {}", "where can I buy {}"
    strays = [(ask.format(thing), "other") for thing in goods for ask in asks]
    (tmp_path / "rows.csv").write_text(delimited(rows[::2]))
    (tmp_path / "real.csv").write_text(delimited(rows[1::2] + strays))
    options = "--calibrate real.csv --out-of-scope other --precision 0.75".split()
    report = " ".join(run("train", "rows.csv", "--out", "model", *options))
    assert "30 of them out of scope" in report and "do not cover" not in report

    model, traffic = load_model(tmp_path / "model"), list(zip(*rows[1::2] + strays, strict=True))
    found, safe = evaluate_model(model, *traffic, ["other"]), model.record["safe"]
    assert (found["precision"], found["coverage"]) == (safe["precision"], safe["coverage"])
    assert found["out_of_scope_accepted"] > 0 and safe["bound"] >= 0.75
    assert found["in_calibration"] == 150 and "other" not in model.classifier.labels

    unaware = train_model(*zip(*rows[::2], strict=True), precision=0.75)
    assert "do not cover messages that fit none" in " ".join(training_report(unaware))


@pytest.mark.parametrize("kind", ["csv", "tsv", "xlsx", "jsonl", "json"])
def test_a_table_comes_back_row_for_row(kind, run, tmp_path):
    texts = ["any sale on", "", 'how much is\na "big" skylight', "any sale on", "größer?"]
    rows = [(f"00{n}", text, "mine") for n, text in enumerate(texts)]
    (tmp_path / "in.csv").write_text(delimited(rows, ("id", "Message", "answer")), "utf-8")
    run("classify", "--file", "in.csv", "--out", out := f"out.{kind}")
    if kind.startswith("json"):
        table = pd.read_json(out, lines=kind == "jsonl", dtype=False).fillna("")
    elif kind == "xlsx":
        table = pd.read_excel(out, dtype=object, na_filter=False)
    else:
        table = pd.read_csv(out, sep="," if kind == "csv" else "\t", dtype=str, na_filter=False)
    assert list(table.iloc[:, :3].itertuples(index=False, name=None)) == rows
    assert list(table["answer_2"][:4]) == ["Discount", "", "Pricing", "Discount"]


def test_a_formula_stays_text_in_a_spreadsheet(run, tmp_path):
    texts = ["=1+1", "+SUM(A1) sale", "@cost", "-2+3"]
    (tmp_path / "in.csv").write_text(delimited([(text, "-5") for text in texts], ("text", "=n")))
    for out in "out.csv", "out.xlsx":
        run("classify", "--file", "in.csv", "--out", out)
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert [row[:2] for row in rows] == [[f"'{text}", "-5"] for text in texts]
    assert header[1] == "'=n" and not any(cell.startswith("=") for row in rows for cell in row)
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.value for cell in sheet["A"][1:]] == texts
    assert all(cell.data_type != "f" for row in sheet for cell in row)
