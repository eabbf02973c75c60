"""The commands of `python -m helpers`, and their options."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from helpers.settings import BERT_BASE, BERT_LARGE, DEFAULT_MODEL, MINILM, choose_scale


def printable(text: str) -> str:
    """Control characters are shown, so that a user's text cannot steer the terminal."""
    return text.translate({n: f"\\x{n:02x}" for n in (*range(32), *range(127, 160))})


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {printable(message)} (see {self.prog} --help)\n")


def parser_of_commands() -> argparse.ArgumentParser:
    parser = _Parser(prog="python -m helpers", description="Find what a message asks for.")
    commands = parser.add_subparsers(dest="command", required=True)

    about = "print a text's class, its probability and the deciding words"
    classify = commands.add_parser("classify", help=about, description=about)
    add = classify.add_argument
    source = classify.add_mutually_exclusive_group(required=True).add_argument
    source("text", nargs="?", metavar="TEXT", help="a message, or - for one a line on stdin")
    source("--file", type=Path, metavar="FILE", help="a table of messages, as for train")
    add("--out", type=Path, metavar="FILE", help="the table with answers: csv, tsv, xlsx or jsonl")
    _add_model_options(add)
    add("--all", action="store_true", help="list every intent")
    add("--json", action="store_true", help="print one JSON object a line")
    _add_file_options(add, labelled=False)

    about = "train a model on labelled messages, and save it"
    train = commands.add_parser("train", help=about, description=about)
    add = train.add_argument
    add("file", type=Path, metavar="FILE", help="CSV, TSV, JSON or xlsx, up to 100 MB")
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder, or an earlier model")
    _add_file_options(add)
    add("--precision", type=float, default=0.9, metavar="P", help="to promise (default: 0.9)")
    add("--confidence", type=float, default=0.9, metavar="C", help="in that promise (default: 0.9)")
    add("--filler", action="append", default=[], metavar="LABEL", help="a class never to answer")
    add("--calibrate", type=Path, metavar="FILE", help="real labelled traffic, for the promise")
    _add_out_of_scope(add)
    add("--split", action=argparse.BooleanOptionalAction, help="--no-split reads only whole texts")
    add = train.add_mutually_exclusive_group().add_argument
    add("--multilingual", action="store_true", help="for messages that are not all in English")
    add("--encoder", default=MINILM, metavar="NAME", help="a BERT sentence encoder, or its folder")

    about = "measure a model on labelled messages"
    evaluate = commands.add_parser("evaluate", help=about, description=about)
    add = evaluate.add_argument
    add("file", type=Path, metavar="FILE", help="as for train")
    _add_model_options(add)
    _add_out_of_scope(add)
    add("--json", action="store_true", help="print one JSON object")
    _add_file_options(add)

    about = "run the thesis's experiment on labelled messages, and draw its figures"
    thesis = commands.add_parser("thesis", help=about, description=about)
    add = thesis.add_argument
    add("--file", type=Path, required=True, metavar="FILE", help="as for train")
    add("--out", type=Path, required=True, metavar="DIR", help="a stopped run goes on from there")
    _add_file_options(add)
    add("--texts", type=int, metavar="N", help="search only so many test texts")
    add("--seed", type=int, default=0, metavar="N", help="of the split and of the classifier")
    add("--splitter", default=BERT_LARGE, metavar="NAME", help="a BERT with a next-sentence head")
    add("--encoder", default=BERT_BASE, metavar="NAME", help="the classifier's BERT")
    _add_figure_options(add)

    about = "download the course's corpora"
    commands.add_parser("data", help=about, description=about)

    about = "draw the thesis's figures 5.2 to 5.5 from a stored run"
    add = commands.add_parser("figures", help=about, description=about).add_argument
    add("--run", type=Path, metavar="DIR", help="your own runs folder; default: the course's run")
    _add_figure_options(add)

    about = "train the thesis's classifiers and search Opinosis, into the runs folder"
    add = commands.add_parser("results", help=about, description=about).add_argument
    add("--scale", type=choose_scale, choices=["reduced", "full"], default="reduced")
    return parser


def _add_figure_options(add: Callable[..., object]) -> None:
    add("--format", metavar="F", help="png (default), pdf or svg, or several with commas")
    add("--look", type=Path, metavar="FILE", help="titles, labels, colours and thresholds, in TOML")


def _add_model_options(add: Callable[..., object]) -> None:
    add("--model", type=Path, default=DEFAULT_MODEL, metavar="DIR", help="default: window shop")
    add("--threshold", type=float, metavar="T", help="accept from this probability on")


def _add_out_of_scope(add: Callable[..., object]) -> None:
    about = "of rows that fit no class, and should get no answer"
    add("--out-of-scope", action="append", default=[], metavar="LABEL", help=about)


def _add_file_options(add: Callable[..., object], labelled: bool = True) -> None:
    add("--text-column", metavar="NAME", help="default: text, message, utterance, query, sentence")
    if labelled:
        add("--label-column", metavar="NAME", help="default: label, intent, category or class")
    add("--header-row", type=int, metavar="N", help="from 1; default: the first with those names")
    about = "the columns are then named 1, 2, ...; by default the text comes first"
    add("--no-header", action="store_const", const=0, dest="header_row", help=about)
    add("--encoding", help="default: UTF-8, and in a file also UTF-16 or Windows-1252")
    add("--sheet", metavar="NAME", help="of a workbook in which several hold messages")
