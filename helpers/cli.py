"""`python -m helpers`: every command. docs/command-line.md describes them.

Heavy modules are imported late, so that help and refusals come at once.
"""

import argparse
import codecs
import io
import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn

import helpers
from helpers.contracts import check_threshold
from helpers.files import Record
from helpers.messages.folders import check_destination, check_room, read_folder
from helpers.messages.summaries import evaluation_report, file_report, training_report
from helpers.messages.training_rows import distinct_examples, real_traffic
from helpers.messages.units import MAX_CHARACTERS, check_text
from helpers.settings import (
    BERT_BASE,
    BERT_LARGE,
    DATA,
    DEFAULT_MODEL,
    MINILM,
    ROOT,
    choose_scale,
    runs_folder,
)

BLANK: Record = {"label": None, "probability": 0.0, "piece": "", "accepted": False}
ROWS_AT_ONCE = 4096  # bounds the results held in memory
# Control characters are shown, so that a user's text cannot steer the terminal.
ESCAPES = {n: f"\\x{n:02x}" for n in (*range(32), *range(127, 160))}


def _classify(options: Namespace) -> None:
    """Print a text's class, its probability and the deciding words."""
    _check_model(options)
    if options.file:
        return _classify_file(options)
    if options.out:
        raise ValueError("--out needs --file, a table of messages.")
    if not options.text.strip():
        raise ValueError("The text is blank.")
    check_text(options.text, "The text")
    stream = arriving_lines(sys.stdin.buffer, options.encoding or "utf-8")
    model = None
    for lines in stream if options.text == "-" else [[options.text]]:
        model = model or _load(options)
        _say(*map(json.dumps if options.json else _in_words, _answers(model, lines, options.all)))


def _classify_file(options: Namespace) -> None:
    from helpers.messages.answers import check_answers, write_answers
    from helpers.messages.tables import read_table

    columns, out = {"text": options.text_column}, options.out
    table = read_table(options.file, columns, options.encoding, options.header_row, options.sheet)
    if out:
        check_answers(table, out, options.overwrite)
    for warning in table.warnings:
        _say(warning, file=sys.stderr)
    model, texts = _load(options), table.columns["text"]
    answers: list[Record] = []
    for first in range(0, len(texts), ROWS_AT_ONCE):
        answers += _answers(model, texts[first : first + ROWS_AT_ONCE], options.all)
    if not out:
        return _say(*map(json.dumps if options.json else _in_words, answers))
    for one in answers:
        one["probability"] = round(one["probability"], 4)
        if options.all:
            one["intents"] = " | ".join(intent["label"] for intent in one["intents"])
    names = ["answer", "probability", "piece", "accepted"] + ["intents"] * options.all
    write_answers(table, names, answers, out, options.overwrite)
    accepted, blank = sum(one["accepted"] for one in answers), texts.count("")
    _say(f"Rows: {len(texts):,}. Accepted: {accepted:,}. No text: {blank:,}. Saved in {out}.")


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
        if lines:
            # Only the first line can be too long: each other one lies within this chunk.
            check_text(lines[0], f"Line {done + 1}")
            yield [line.removeprefix("\ufeff") for line in lines]
        done += len(lines)


def _answers(model: Any, lines: list[str], every_intent: bool) -> Iterator[Record]:
    """One answer for each line, also for a blank one."""
    texts = list(filter(str.strip, lines))
    results = model.classify(texts)
    # Intents always split, so a model that reads texts whole must look again.
    again = every_intent and not model.splits
    split = replace(model, splits=True).classify(texts) if again else results
    found = zip(results, split, strict=True)
    for line in lines:
        result, pieces = next(found) if line.strip() else (None, None)
        answer = _fields(result)
        if every_intent:
            answer["intents"] = list(map(_fields, pieces.intents())) if pieces else []
        yield answer


def _fields(result: Any) -> Record:
    return {name: getattr(result, name, blank) for name, blank in BLANK.items()}


def _in_words(answer: Record) -> str:
    if answer["label"] is None:
        return ""
    if "intents" in answer:
        return "  |  ".join(map(_in_words, answer["intents"])) or "(no intent found)"
    doubt = "" if answer["accepted"] else ", not accepted"
    return "{label} ({probability:.2f}{}): {piece}".format(doubt, **answer)


def _train(options: Namespace) -> None:
    """Train a model on labelled messages, and save it."""
    from helpers.statistics import check_promise

    check_promise(options.precision, options.confidence)
    check_destination(options.out)
    examples, calibrate = _read(options.file, options), None
    report = file_report(examples)
    if options.calibrate:
        traffic = _read(options.calibrate, options)
        calibrate = traffic.texts, traffic.labels
        report += [f"{options.calibrate.name}: {line}" for line in file_report(traffic)]
    # Training checks the rows too, but only after its slow imports.
    distinct = distinct_examples(examples.texts, examples.labels, options.filler)
    real_traffic(calibrate, distinct, options.out_of_scope)
    _say(*report)
    names = "precision", "confidence", "filler", "split", "encoder", "multilingual", "out_of_scope"
    settings = {name: getattr(options, name) for name in names}
    model = helpers.train_model(examples.texts, examples.labels, calibrate=calibrate, **settings)
    model.save(options.out)
    _say(*training_report(model), f"Saved the model in {options.out}.")


def _evaluate(options: Namespace) -> None:
    """Measure a model on labelled messages."""
    _check_model(options)
    rows = _read(options.file, options)
    found = helpers.evaluate_model(_load(options), rows.texts, rows.labels, options.out_of_scope)
    if options.json:
        _say(json.dumps(found | {"file": file_report(rows)}))
    else:
        _say(*file_report(rows), *evaluation_report(found))


def _thesis(options: Namespace) -> None:
    """Run the thesis's experiment on labelled messages, and draw its figures."""
    out, examples = options.out, _read(options.file, options)
    check_room(out / "results")

    from datasets import Dataset

    from helpers.evaluation import at_equal_coverage
    from helpers.plots import formats_of, render, report

    formats, look = formats_of(options.format), report.read_look(options.look)
    if options.texts is not None and options.texts < 1:
        raise ValueError(f"--texts must be at least 1, not {options.texts}.")
    if not find_spec("flair"):
        raise ValueError('The thesis\'s classifier needs flair: pip install ".[thesis]".')
    _say(*file_report(examples))

    from helpers.experiments.runner import Runner
    from helpers.experiments.thesis import Thesis
    from helpers.nsp import NspSplitter

    NspSplitter.check(examples.texts)
    columns = {"row": range(len(examples.texts)), "text": examples.texts, "label": examples.labels}
    runner = Runner("full", f"python -m helpers thesis --file {options.file.name}", out)
    thesis = Thesis(runner, "messages", options.seed, Dataset.from_dict(columns), options.encoder)
    thesis.count, trained_on = options.texts, set(thesis.parts["train"]["text"])
    twice = sum(text in trained_on for text in thesis.parts["test"]["text"])
    if twice:
        _say(f"{twice:,} test texts also occur in training, which flatters every method.")
    stored = thesis.search(options.splitter)
    for name, figure in report.thesis_figures(stored, out, options.file.stem, look):
        render(figure, name, out, formats)
    stored = replace(stored, results=thesis.controls().results | {"nsp": stored.results["nsp"]})
    compared = at_equal_coverage(stored.results, stored.truth)
    render(report.equal_coverage_figure(stored, compared, look), "10_risk_coverage", out, formats)
    compared.to_csv(out / "10_mean_risk.csv", index=False, float_format="%.6g")
    table = compared.iloc[:, :6].to_string(index=False, float_format="{:.1%}".format)
    about = f"Mean risk at equal coverage on {len(stored.rows):,} test texts, with 95% intervals:"
    _say(about, *table.splitlines(), f"The figures and their numbers are in {out}.")


def _data(options: Namespace) -> None:
    """Download the course's corpora."""
    from helpers.corpora import fetch, sources

    for name in sources():
        print(fetch(name))


def _figures(options: Namespace) -> None:
    """Draw the thesis's figures 5.2 to 5.5 from a stored run."""
    from helpers.experiments.visits import load_search
    from helpers.plots import formats_of, render, report

    formats, look = formats_of(options.format), report.read_look(options.look)
    folder = options.run or DATA
    out = Path(os.environ.get("HELPERS_FIGURES") or (options.run or ROOT) / "figures")
    stored = load_search(folder)
    if not stored.rows:
        raise ValueError(f"The run in {folder} has not saved a search yet.")
    for name, figure in report.thesis_figures(stored, folder, "Opinosis", look):
        render(figure, name, out.expanduser(), formats)
    print(f"Drew the figures of {len(stored.rows):,} texts in {out}.")


def _results(options: Namespace) -> None:
    """Train the thesis's classifiers and search Opinosis, as far as the runs folder lacks it."""
    from helpers.experiments.runner import Runner
    from helpers.experiments.thesis import Thesis

    command = f"python -m helpers results --scale {options.scale}"
    runner = Runner(options.scale, command, runs_folder())
    thesis = Thesis(runner)
    thesis.predictions(thesis.weights())
    Thesis(runner, "window_shop").weights()
    print(f"{len(thesis.search().rows):,} searches are stored in {runner.folder}.")


def _read(file: Path, options: Namespace) -> Any:
    names = "text_column", "label_column", "encoding", "header_row", "sheet"
    return helpers.read_examples(file, *map(vars(options).get, names))


def _check_model(options: Namespace) -> None:
    check_threshold(options.threshold or 0)
    read_folder(options.model)


def _load(options: Namespace) -> Any:
    model = helpers.load_model(options.model)
    return model if options.threshold is None else replace(model, threshold=options.threshold)


def _say(*lines: str, file: Any = None) -> None:
    print("\n".join(line.translate(ESCAPES) for line in lines), file=file, flush=True)


def _path(name: str) -> Path:
    return Path(os.path.expanduser(name))


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message.translate(ESCAPES)} (see {self.prog} --help)\n")


def _parser() -> _Parser:
    parser = _Parser(prog="python -m helpers", description="Find what a message asks for.")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(run: Callable) -> _Parser:
        one = commands.add_parser(run.__name__[1:], help=run.__doc__, description=run.__doc__)
        one.set_defaults(function=run)
        return one

    classify, train, evaluate, thesis = map(command, [_classify, _train, _evaluate, _thesis])
    figures, results, _ = map(command, [_figures, _results, _data])

    add = classify.add_mutually_exclusive_group(required=True).add_argument
    add("text", nargs="?", help="a message, or - for one a line on stdin")
    add("--file", type=_path, help="a table of messages, as for train")
    add = classify.add_argument
    add("--out", type=_path, help="a new file for the table with answers: csv, tsv, xlsx or jsonl")
    add("--overwrite", action="store_true", help="replace that file if it exists")
    add("--all", action="store_true", help="list every intent")

    add = train.add_argument
    add("--out", type=_path, required=True, help="a new folder, or an earlier model")
    add("--precision", type=float, default=0.9, help="to promise (default: 0.9)")
    add("--confidence", type=float, default=0.9, help="in that promise (default: 0.9)")
    add("--filler", action="append", default=[], help="a class never to answer")
    add("--calibrate", type=_path, help="a file of real labelled traffic, for the promise")
    add("--split", action=argparse.BooleanOptionalAction, help="--no-split reads only whole texts")
    add = train.add_mutually_exclusive_group().add_argument
    add("--multilingual", action="store_true", help="for messages that are not all in English")
    add("--encoder", default=MINILM, help="a BERT sentence encoder, by name or folder")

    add = thesis.add_argument
    add("--file", type=_path, required=True, help="labelled messages, as for train")
    add("--out", type=_path, required=True, help="a folder; a stopped run goes on from there")
    add("--texts", type=int, help="search only so many test texts")
    add("--seed", type=int, default=0, help="of the split and of the classifier")
    add("--splitter", default=BERT_LARGE, help="a BERT with a next-sentence head")
    add("--encoder", default=BERT_BASE, help="the classifier's BERT")

    figures.add_argument("--run", type=_path, help="your runs folder; default: the course's run")
    scales = ["reduced", "full"]
    results.add_argument("--scale", type=choose_scale, choices=scales, default="reduced")

    for add in classify.add_argument, evaluate.add_argument:
        add("--model", type=_path, default=DEFAULT_MODEL, help="a folder; default: the shop's")
        add("--threshold", type=float, help="accept from this probability on")
        add("--json", action="store_true", help="print JSON, one object a line")
    for add in train.add_argument, evaluate.add_argument:
        add("file", type=_path, help="CSV, TSV, JSON, parquet or xlsx, up to 100 MB")
        add("--out-of-scope", action="append", default=[], help="a label that means no class fits")
    for add in thesis.add_argument, figures.add_argument:
        add("--format", help="png (default), pdf or svg, or several with commas")
        add("--look", type=_path, help="a TOML file of titles, labels, colours and thresholds")
    for one in classify, train, evaluate, thesis:
        add = one.add_argument_group("reading a file").add_argument
        add("--text-column", help="default: text, message, utterance, query or sentence")
        if one is not classify:
            add("--label-column", help="default: label, intent, category or class")
        add("--header-row", type=int, help="from 1; default: the first with those names")
        about = "the columns are then named 1, 2, ...; by default the text comes first"
        add("--no-header", action="store_const", const=0, dest="header_row", help=about)
        add("--encoding", help="default: guessed for a file, and UTF-8 for stdin")
        add("--sheet", help="of a workbook, or an array in JSON, if several hold messages")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    options = _parser().parse_args(arguments)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # Torch keeps a CPU kernel for each batch size that it meets, so a long stream's memory grows.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "1")
    if not sys.stderr.isatty():
        os.environ.update(TQDM_DISABLE="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options.function(options)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        cause = str(error) or type(error).__name__
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}."
        _say(" ".join(["error:", *cause.split()]), file=sys.stderr)
        return 1
    return 0
