import io
import json
import os
import subprocess
import sys

import pytest
from test_model import SHOP, TWO_REQUESTS
from test_tables import delimited, workbook
from transformers.utils import logging

from helpers.cli import arriving_lines, main

COMMAND = [sys.executable, "-m", "helpers"]


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    logging.disable_progress_bar()  # the command does so too, but only before transformers loads

    def command(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status, (out, err) = main(arguments), capsys.readouterr()
        assert (status, err) == (0, "")
        return out.splitlines()

    return command


def test_classify_shows_the_deciding_words(run):
    [line] = run("classify", "good morning to you all how much is a skylight")
    assert line.startswith("Pricing (") and line.endswith("): how much is a skylight")
    [line] = run("classify", "--all", "--threshold", "1", TWO_REQUESTS)
    assert [part.split(" (")[0] for part in line.split("  |  ")] == [
        "Discount",
        "Window Information",
    ]
    assert line.count("not accepted") == 2


def test_a_stream_keeps_its_blank_lines_in_place(run):
    stdin = f"\ufeffany sale on\r\n\r\n \t\r\n{TWO_REQUESTS}".encode()
    answers = [json.loads(line) for line in run("classify", "--json", "--all", "-", stdin=stdin)]
    assert [len(answer["intents"]) for answer in answers] == [1, 0, 0, 2]
    assert [answer["label"] for answer in answers[:3]] == ["Discount", None, None]
    assert answers[0]["piece"] == "any sale on"
    assert {*answers[0]["intents"][0], "intents"} == {*answers[0]} == {*answers[1]}
    assert {*answers[0]} == {"label", "probability", "piece", "accepted", "intents"}
    lines = run("classify", "-", stdin=b"\nany sale\x1b\n\n")
    assert lines[::2] == ["", ""] and lines[1].endswith(r"any sale\x1b")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_lines_survive_being_cut_between_any_two_bytes(encoding):
    data = io.BytesIO("é€ a\r\n\r\nb\rc".encode(encoding))
    trickle = type("Trickle", (), {"read1": lambda _, size: data.read(1)})()
    assert sum(arriving_lines(trickle, encoding), []) == ["é€ a", "", "b", "c"]


def test_an_answer_comes_before_the_next_line_and_a_closed_pipe_is_no_error():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "classify", "-"], text=True, **pipes) as process:
        print("any sale on", file=process.stdin, flush=True)
        assert process.stdout.readline().startswith("Discount")
        process.stdout.close()
        print("and another", file=process.stdin, flush=True)
        process.stdin.close()
        assert process.stderr.read() == ""


def test_every_kind_of_file_gives_the_same_model(run, tmp_path):
    rows = list(zip(SHOP["text"][::10], SHOP["label"][::10], strict=True))
    messy = "Export\r\n" + delimited(
        [*rows[::-1], ("lonely", "")], ("Message", "Intent"), delimiter=";"
    )
    files = {
        "clean.csv": delimited(rows).encode(),
        "book.xlsx": workbook(Rows=[("text", "label"), *rows]),
        "messy.csv": messy.encode("utf-16"),
    }
    models = set()
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        report = run("train", name, "--out", "new/model")
        models.add(tuple(path.read_bytes() for path in sorted((tmp_path / "new/model").iterdir())))
    assert len(models) == 1
    assert report[:2] == ["Read 32 rows (utf-16).", "Skipped 1 row without a label: row 35."]
    assert run("classify", "--model", "new/model", "any discounts")[0].startswith("Discount")


# With transformers out of reach, a refusal that needed a model would name that instead.
NO_MODELS = "import sys, runpy; sys.modules['transformers'] = None; runpy.run_module('helpers')"


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        ("", b"", "required"),
        ("classify --threshold high x", b"", "invalid float"),
        ("classify --threshold 2 x", b"", "from 0 to 1"),
        ("classify --model nowhere x", b"", "no model folder at nowhere"),
        ("classify --model . x", b"", "not a model folder"),
        ("classify \u00a0", b"", "blank"),
        ("classify -", b"w " * 100_001, "Line 1 has 100,001 words"),
        ("classify -", b"w" * 6_000_000, "5,000,000 characters"),
        ("classify -", "café".encode("cp1252"), "--encoding"),
        ("train missing.csv --out m", b"", "missing.csv: No such file"),
        ("train huge.csv --out m", b"", "limit of 100 MB"),
        ("train one.csv --out m", b"", "only one class"),
        ("train one.csv --out one.csv", b"", "is a file"),
        ("train one.csv --out m --precision 95", b"", "between 0 and 1"),
        ("train two.csv --out m --calibrate two.csv", b"", "also a training row"),
        ("train two.csv --out m --out-of-scope other", b"", "out-of-scope label 'other'"),
        ("evaluate two.csv --model nowhere", b"", "no model folder"),
        ("classify x --out m.csv", b"", "--out needs --file"),
        ("classify --file two.csv --out two.csv", b"", "Will not overwrite"),
        ("classify --file two.csv --out m", b"", "must end in .csv"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_an_error_is_one_line_and_comes_before_any_model(arguments, stdin, message, tmp_path):
    (tmp_path / "one.csv").write_text("text,label\na,x\nb,x\n")
    (tmp_path / "two.csv").write_text("text,label\na,x\nb,y\n")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(100_000_001)
    command = [sys.executable, "-c", NO_MODELS, *filter(None, arguments.split(" "))]
    done = subprocess.run(command, input=stdin, capture_output=True, cwd=tmp_path)
    [line] = done.stderr.decode().splitlines()
    assert done.returncode and line.startswith("error: ") and message in line
    assert not done.stdout and not (tmp_path / "m").exists()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "helpers", "train", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--header-row" in done.stdout and "argparse" in imported
    assert not imported & {"torch", "transformers", "pandas", "scipy", "sklearn"}
