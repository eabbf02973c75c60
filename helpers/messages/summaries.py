"""What reading a file, training on it and measuring showed, in plain sentences (notebook 13)."""

import re
import reprlib
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tabulate import tabulate

from helpers.files import Record
from helpers.messages.training_rows import FOREIGN, USES

if TYPE_CHECKING:
    from helpers.messages.model import Model
    from helpers.messages.tables import Examples

MEASURES = {
    "accuracy": "accuracy: in-scope rows with the right label",
    "precision": "precision: accepted answers that are right",
    "coverage": "coverage: rows that get an accepted answer",
    "in_scope_coverage": "coverage of the rows in scope",
    "out_of_scope_accepted": "coverage of the rows out of scope",
}
CLASS_MEASURES = ("accuracy", "precision", "coverage")
SHORT = reprlib.Repr()  # like repr(), but it cuts a list after six items
SHORT.maxstring = 100


def file_report(examples: "Examples") -> Iterator[str]:
    """How many rows were read, and which were left out, line by line."""
    yield f"Rows read: {len(examples.texts)}."
    for lack, rows in ("text", examples.without_text), ("label", examples.without_label):
        if rows:
            yield f"Rows skipped for lack of a {lack}: {len(rows)} (row {_some(rows)})."
    spellings = defaultdict(set)
    for label in dict.fromkeys(examples.labels):
        spellings[_meaning(label)].add(label)
    twins = [labels for labels in spellings.values() if len(labels) > 1]
    if twins:
        yield f"Some labels look alike, but are separate classes: {_some(twins)}."
    yield from examples.warnings


def _meaning(label: str) -> object:
    """The same for labels that differ only in case, punctuation or the way a number is written."""
    label = unicodedata.normalize("NFKC", label)
    if re.fullmatch(r"[+-]?\d+([.,]\d*)?", label):
        return float(label.replace(",", "."))
    return re.sub(r"[\W_]+", "", label.casefold()) or label


def training_report(model: "Model") -> Iterator[str]:
    """The classes, the comparison with the whole text, and what the threshold promises."""
    record = model.record
    classes = record["classes"]
    yield f"{len(classes)} classes: {_some(list(classes))}."
    single = [label for label in classes if classes[label] == 1]
    if single:
        yield (
            f"Warning: there is only a single row for {_some(single)}. Such a class is seldom "
            "found. Add rows, or correct the label."
        )
    calibration = record.get("calibration", {})
    chosen = record["safe"] or calibration.get("surest")
    facts = record | {
        "kind": "calibration" if calibration else "held-out",
        "threshold": model.threshold,
        "chosen": chosen,
        "proven": chosen and int(100 * chosen["bound"]),  # rounded down, as it is a promise
    }
    for sentence in _training_sentences(facts):
        yield sentence.format_map(facts)


def _training_sentences(facts: Record) -> Iterator[str]:
    """The sentences that are true of this training. `facts` will fill their braces."""
    yield "Duplicate rows dropped: {duplicates:,}."
    if (facts.get("unread") or 0) > FOREIGN:
        yield (
            "Warning: the default encoder knows only English, and cannot read {unread:.0%} of "
            "this text. Train with --multilingual (multilingual=True)."
        )
    yield (
        "Measured on {held_out:,} {kind} rows that the model had not seen. Accuracy on those in "
        "scope: {right_whole:,} of {compared:,} read whole, and {right_split:,} with pieces."
    )
    if facts["safe"]:
        yield "The wanted precision of {precision} is proven."
    else:
        yield (
            "No threshold proves a precision of {precision} with a confidence of {confidence}. "
            "That takes at least {rows_needed:,} accepted {kind} rows, and more if any is wrong."
        )
    if facts["chosen"]:
        yield (
            "Threshold {threshold} gives at least {proven}% precision on messages like the "
            "{kind} rows, with a confidence of {confidence}. It answered {chosen[coverage]:.1%} "
            "of those rows, {chosen[precision]:.1%} of them rightly."
        )
    else:
        yield "Trained on the whole training file, with threshold {threshold} and no promise."
    if "calibration" not in facts:
        yield (
            "These figures and any promise do not cover messages that fit none of your classes, "
            "or that are worded unlike the file. Real users send many of both, and precision is "
            "then lower. To cover them, label real messages and use --calibrate."
        )


def evaluation_report(found: Record) -> Iterator[str]:
    """What `evaluate_model` found, line by line."""
    start = "{rows:,} rows, {out_of_scope:,} of them out of scope. The threshold is {threshold}."
    yield start.format_map(found)
    if found["unknown_labels"]:
        yield (
            f"The model has no class {_some(found['unknown_labels'])}. Any answer to their rows "
            "is wrong. If they fit no class, name them in --out-of-scope."
        )
    if found["in_training"] is None:
        yield "This model (format 1) cannot tell which rows it was trained on."
    for use in USES:
        again = found[f"in_{use}"]
        if again:
            examples = _some(found[f"{use}_examples"])
            yield f"Warning: {again} of them served in {use}, which flatters the model: {examples}."

    rows = [[MEASURES[m], _share(found, m), _share(found["whole"], m)] for m in MEASURES]
    yield from _table(rows, "With 95% intervals", "this model", "whole text")
    if found["gain"] is not None:
        gain = "Accuracy minus that of the whole text: {:+.1%} ({:+.1%} to {:+.1%})."
        yield gain.format(found["gain"], *found["gain_interval"])

    rows = [
        [label, one["counts"]["accuracy"][1], *(_share(one, m) for m in CLASS_MEASURES)]
        for label, one in found["classes"].items()
    ]
    yield from _table(rows, "Class", "rows", *CLASS_MEASURES)
    yield ""
    for one in found["confusions"]:
        yield "Confusion: {count:,} x {label}, answered as {answer}".format_map(one)
        yield f"    {_some(one['examples'])}"


def _share(found: Record, measure: str) -> str:
    if found[measure] is None:
        return "-"
    return "{:.1%} ({:.1%} to {:.1%})".format(found[measure], *found["intervals"][measure])


def _table(rows: list, *header: str) -> list[str]:
    # Else the label 007 would be printed as 7.
    return ["", *tabulate(rows, header, "plain", disable_numparse=True).split("\n")]


def _some(items: list) -> str:
    return SHORT.repr(items)[1:-1]  # without the brackets
