"""`python -m helpers`: train a model on a file, measure it, classify with it, or run the thesis.

Heavy modules are imported late, so that help and refusals come at once.
"""

import argparse
import codecs
import io
import json
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from helpers.bfs import Result
from helpers.contracts import check_threshold
from helpers.messages.arguments import parser_of_commands, printable
from helpers.messages.examples import distinct_examples, real_traffic
from helpers.messages.folders import check_destination, read_folder
from helpers.messages.limits import MAX_CHARACTERS, check_text
from helpers.messages.summaries import evaluation_report, file_report, training_report
from helpers.settings import DATA, ROOT, runs_folder

if TYPE_CHECKING:
    from helpers.messages.model import Model
    from helpers.messages.tables import Examples

BLANK: dict[str, Any] = {"label": None, "probability": 0.0, "piece": "", "accepted": False}


def _read(options: argparse.Namespace, file: Path | None = None) -> "Examples":
    from helpers.messages.tables import read_examples

    names = "text_column", "label_column", "encoding", "header_row", "sheet"
    return read_examples(file or options.file, *(getattr(options, name) for name in names))


def _thesis(options: argparse.Namespace) -> None:
    from datasets import Dataset

    from helpers.evaluation import at_equal_coverage
    from helpers.plots import formats_of, render, report

    out, examples = options.out.expanduser(), _read(options)
    formats, look = formats_of(options.format), report.read_look(options.look)
    if options.texts is not None and options.texts < 1:
        raise ValueError(f"--texts must be at least 1, not {options.texts}.")
    if not find_spec("flair"):
        raise ValueError('The thesis\'s classifier needs flair: pip install ".[thesis]".')
    _say(file_report(examples))

    from helpers.experiments.runner import Runner
    from helpers.experiments.thesis import Thesis
    from helpers.nsp import NspSplitter

    NspSplitter.check(examples.texts)
    columns = {"row": range(len(examples.texts)), "text": examples.texts, "label": examples.labels}
    runner = Runner("full", f"python -m helpers thesis --file {options.file.name}", out)
    thesis = Thesis(runner, "messages", options.seed, Dataset.from_dict(columns), options.encoder)
    thesis.count, trained_on = options.texts, set(thesis.parts["train"]["text"])
    if twice := sum(text in trained_on for text in thesis.parts["test"]["text"]):
        _say([f"{twice:,} test texts also occur in training, which flatters every method."])
    stored = thesis.search(options.splitter)
    for name, figure in report.thesis_figures(stored, out, options.file.stem, look):
        render(figure, name, out, formats)
    stored = replace(stored, results=thesis.controls().results | {"nsp": stored.results["nsp"]})
    compared = at_equal_coverage(stored.results, stored.truth)
    render(report.equal_coverage_figure(stored, compared, look), "10_risk_coverage", out, formats)
    compared.to_csv(out / "10_mean_risk.csv", index=False, float_format="%.6g")
    table = compared.iloc[:, :6].to_string(index=False, float_format="{:.1%}".format)
    about = f"Mean risk at equal coverage on {len(stored.rows):,} test texts, with 95% intervals:"
    _say([about, *table.splitlines(), f"The figures and their numbers are in {out}."])


def _data(options: argparse.Namespace) -> None:
    from helpers.corpora import fetch, sources

    for name in sources():
        print(fetch(name))


def _figures(options: argparse.Namespace) -> None:
    from helpers.experiments.visits import load_search
    from helpers.plots import formats_of, render, report

    formats, look = formats_of(options.format), report.read_look(options.look)
    folder = options.run.expanduser() if options.run else DATA
    out = Path(os.environ.get("HELPERS_FIGURES") or (folder if options.run else ROOT) / "figures")
    stored = load_search(folder)
    if not stored.rows:
        raise ValueError(f"The run in {folder} has not saved a search yet.")
    for name, figure in report.thesis_figures(stored, folder, "Opinosis", look):
        render(figure, name, out.expanduser(), formats)
    print(f"Drew the figures of {len(stored.rows):,} texts in {out}.")


def _results(options: argparse.Namespace) -> None:
    from helpers.experiments.runner import Runner
    from helpers.experiments.thesis import Thesis

    command = f"python -m helpers results --scale {options.scale}"
    runner = Runner(options.scale, command, runs_folder())
    thesis = Thesis(runner)
    thesis.predictions(thesis.weights())
    Thesis(runner, "window_shop").weights()
    print(f"{len(thesis.search().rows):,} searches are stored in {runner.folder}.")


def _train(options: argparse.Namespace) -> None:
    from helpers.statistics import check_promise

    out = options.out.expanduser()
    check_promise(options.precision, options.confidence)
    check_destination(out)
    examples = _read(options)
    traffic = _read(options, options.calibrate) if options.calibrate else None
    calibrate = (traffic.texts, traffic.labels) if traffic else None
    distinct = distinct_examples(examples.texts, examples.labels, options.filler)
    real_traffic(calibrate, distinct, options.out_of_scope)
    _say(file_report(examples))
    if traffic:
        _say([f"{options.calibrate.name}: {line}" for line in file_report(traffic)])

    from helpers.messages.training import train_model

    names = "precision", "confidence", "filler", "split", "encoder", "multilingual", "out_of_scope"
    settings = {name: getattr(options, name) for name in names}
    model = train_model(examples.texts, examples.labels, calibrate=calibrate, **settings)
    model.save(out)
    _say([*training_report(model), f"Saved the model in {out}."])


def _evaluate(options: argparse.Namespace) -> None:
    _check_model(options)
    examples = _read(options)

    from helpers.messages.measuring import evaluate_model

    model = _load(options.model, options.threshold)
    found = evaluate_model(model, examples.texts, examples.labels, options.out_of_scope)
    if options.json:
        _say([json.dumps(found | {"file": file_report(examples)})])
    else:
        _say([*file_report(examples), *evaluation_report(found)])


def _check_model(options: argparse.Namespace) -> None:
    if options.threshold is not None:
        check_threshold(options.threshold)
    read_folder(options.model.expanduser())


def _classify_file(options: argparse.Namespace) -> None:
    from helpers.messages.answers import check_answers, write_answers
    from helpers.messages.tables import read_table

    file, out, columns = options.file.expanduser(), options.out, {"text": options.text_column}
    table = read_table(file, columns, options.encoding, options.header_row, options.sheet)
    if out:
        check_answers(file, table, out := out.expanduser())
    for warning in table.warnings:
        print(printable(warning), file=sys.stderr)
    model, texts, answers = _load(options.model, options.threshold), table.columns["text"], []
    for first in range(0, len(texts), 4096):
        answers += _answers(model, texts[first : first + 4096], options.all)
    if not out:
        return _say([json.dumps(one) if options.json else _in_words(one) for one in answers])
    for one in answers:
        one["probability"] = round(one["probability"], 4)
        if options.all:
            one["intents"] = " | ".join(intent["label"] for intent in one["intents"])
    names = ["answer", *list(BLANK)[1:], *["intents"] * options.all]
    write_answers(table, names, answers, out)
    accepted, blank = sum(one["accepted"] for one in answers), texts.count("")
    _say([f"Rows: {len(texts):,}. Accepted: {accepted:,}. No text: {blank:,}. Saved in {out}."])


def _classify(options: argparse.Namespace) -> None:
    _check_model(options)
    if options.file:
        return _classify_file(options)
    if options.out:
        raise ValueError("--out needs --file, a table of messages.")
    if options.text == "-":
        batches = arriving_lines(sys.stdin.buffer, options.encoding or "utf-8")
    elif options.text.strip():
        check_text(options.text, "The text")
        batches = iter([[options.text]])
    else:
        raise ValueError("The text is blank.")
    model = None
    for lines in batches:
        model = model or _load(options.model, options.threshold)
        answers = _answers(model, lines, options.all)
        _say([json.dumps(answer) if options.json else _in_words(answer) for answer in answers])


def _load(folder: Path, threshold: float | None) -> "Model":
    from helpers.messages.model import load_model

    model = load_model(folder)
    return model if threshold is None else replace(model, threshold=threshold)


def arriving_lines(stream: Any, encoding: str) -> Iterator[list[str]]:
    """The lines that have arrived, batch by batch: a file is read fast, and a person answered."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), True)
    rest, done, chunk = "", 0, b"start"
    while chunk:
        chunk = stream.read1(32768)
        try:
            *lines, rest = (rest + decoder.decode(chunk, final=not chunk)).split("\n")
        except UnicodeError as error:
            raise ValueError(
                f"The input is not {encoding}, somewhere after line {done}. Name its --encoding, "
                "such as cp1252 or utf-16."
            ) from error
        if (rest and not chunk) or len(rest) > MAX_CHARACTERS:
            lines.append(rest)
        # Only the first line can be too long: each other one lies within this chunk.
        for line in lines[:1]:
            check_text(line, f"Line {done + 1}")
        if lines:
            yield [line.removeprefix("\ufeff") for line in lines]
        done += len(lines)


def _answers(model: "Model", lines: list[str], every_intent: bool) -> list[dict[str, Any]]:
    texts = [line for line in lines if line.strip()]
    results = model.classify(texts)
    answers = [_fields(result) for result in results]
    if every_intent:
        intents = [r.intents() for r in results] if model.splits else model.intents(texts)
        for answer, found in zip(answers, intents, strict=True):
            answer["intents"] = [_fields(result) for result in found]
    blank, filled = {**BLANK, "intents": []} if every_intent else BLANK, iter(answers)
    return [next(filled) if line.strip() else blank for line in lines]


def _fields(result: Result) -> dict[str, Any]:
    return {name: getattr(result, name) for name in BLANK}


def _in_words(answer: dict[str, Any]) -> str:
    if answer["label"] is None:
        return ""
    if "intents" in answer:
        return "  |  ".join(map(_in_words, answer["intents"])) or "(no intent found)"
    doubt = "" if answer["accepted"] else ", not accepted"
    return f"{answer['label']} ({answer['probability']:.2f}{doubt}): {answer['piece']}"


def _say(lines: list[str]) -> None:
    print("\n".join(map(printable, lines)), flush=True)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    options = parser_of_commands().parse_args(arguments)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # Torch keeps a CPU kernel for each batch size that it meets, so a long stream's memory grows.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "1")
    if not sys.stderr.isatty():
        os.environ.update(TQDM_DISABLE="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        commands = {
            "classify": _classify,
            "train": _train,
            "evaluate": _evaluate,
            "thesis": _thesis,
            "data": _data,
            "figures": _figures,
            "results": _results,
        }
        commands[options.command](options)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        cause = str(error) or type(error).__name__
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}."
        print(f"error: {printable(' '.join(cause.split()))}", file=sys.stderr)
        return 1
    return 0
