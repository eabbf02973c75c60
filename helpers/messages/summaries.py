"""What reading a file, training on it and measuring showed, in plain sentences (notebook 13)."""

import re
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

from helpers.files import Record
from helpers.messages.limits import FOREIGN

if TYPE_CHECKING:
    from helpers.messages.model import Model
    from helpers.messages.tables import Examples

MEASURES = {
    "accuracy": "accuracy: in-scope rows with the right label",
    "precision": "precision: accepted answers that are right",
    "coverage": "coverage: rows that get an accepted answer",
    "in_scope_coverage": "  of the rows in scope",
    "out_of_scope_accepted": "  of the rows out of scope",
}


def file_report(examples: "Examples") -> list[str]:
    """How many rows were read, and which were left out."""
    encoding = f" ({examples.encoding.replace('_', '-')})" if examples.encoding else ""
    lines = [f"Read {_count(len(examples.texts), 'row')}{encoding}."]
    for lack, rows in ("text", examples.without_text), ("label", examples.without_label):
        if rows:
            lines.append(f"Skipped {_count(len(rows), 'row')} without a {lack}: row {_some(rows)}.")
    spellings: dict[str | float, list[str]] = {}
    for label in sorted(set(examples.labels)):
        spellings.setdefault(_meaning(label), []).append(label)
    if twins := [" and ".join(map(repr, some)) for some in spellings.values() if some[1:]]:
        lines.append(
            "Labels that differ only in case, punctuation or the way a number is written are "
            f"separate classes: {_some(twins)}."
        )
    return lines + examples.warnings


def _meaning(label: str) -> str | float:
    label = unicodedata.normalize("NFKC", label)
    if re.fullmatch(r"[+-]?\d+([.,]\d*)?", label):
        return float(label.replace(",", "."))
    return re.sub(r"[\W_]+", "", label.casefold()) or label


def training_report(model: "Model") -> list[str]:
    """The classes, the comparison with the whole text, and what the threshold promises."""
    record, classes = model.record, list(model.record["classes"].items())
    shown = [f"{label} ({rows:,})" for label, rows in classes]
    shown = [*shown[:4], "...", *shown[-2:]] if shown[8:] else shown
    lines = [
        f"{len(classes)} classes: {', '.join(shown)}.",
        f"{_count(record['duplicates'], 'duplicate row')} dropped; "
        f"{_count(record['conflicts'], 'text')} with conflicting labels kept.",
    ]
    if single := [repr(label[:40]) for label, rows in classes if rows == 1]:
        lines.append(
            f"Warning: there is only a single row for {_some(single)}. Such a class is seldom "
            "found. Add rows, or correct the label."
        )
    if (record.get("unread") or 0) > FOREIGN:
        lines.append(
            f"Warning: the default encoder knows only English, and cannot read "
            f"{record['unread']:.0%} of this text. Train with --multilingual (multilingual=True)."
        )
    kind = "calibration row" if "calibration" in record else "held-out row"
    if real := record.get("calibration"):
        lines.append(
            f"Calibrating on {_count(record['held_out'], 'row')}, {real['out_of_scope']:,} of "
            f"them out of scope. Left out {real['in_training']:,} that are also training rows."
        )
        lines += _unknown(real["unknown_labels"])
    if compared := record["compared"]:
        effect = record["splitting"].replace("does not help", "makes no clear difference")
        advice = " Consider --no-split." if model.splits and effect == "hurts" else ""
        lines += [
            f"Accuracy on {_count(compared, kind)} in scope: "
            f"{record['right_whole'] / compared:.1%} read whole, "
            f"{record['right_split'] / compared:.1%} when pieces may be read too.",
            f"Reading pieces {effect} on these rows.{advice}",
        ]
    if not model.splits:
        lines.append("The model reads every message whole.")
    return [*lines, *_promise(model, kind)]


def _promise(model: "Model", kind: str) -> list[str]:
    record, real = model.record, model.record.get("calibration")
    wanted = f"{100 * record['precision']:g}% precision"
    confidence = f"{100 * record['confidence']:g}% confidence"
    lines = []
    if not record["safe"]:
        lines = [f"No threshold is safe: the {kind}s do not prove {wanted} with {confidence}."]
        if record["held_out"] < record["rows_needed"]:
            lines = [
                f"Too few rows to promise {wanted} with {confidence}: that needs at least "
                f"{record['rows_needed']:,} {kind}s, and there are {record['held_out']:,}."
            ]
    if chosen := record["safe"] or (real and real["surest"]):
        proven = wanted if record["safe"] else f"{int(100 * chosen['bound'])}% precision"
        lines += [
            f"Threshold {model.threshold:g}{'' if record['safe'] else ' proves the most'}: at "
            f"least {proven} on messages like the {kind}s, with {confidence}.",
            f"It answered {chosen['coverage']:.1%} of them, {chosen['precision']:.1%} rightly.",
        ]
    else:
        again = "Saved" if real else "Trained again on all rows,"
        lines.append(f"{again} with threshold {model.threshold:g} and no promise.")
    if not real:
        lines.append(
            "These figures and any promise do not cover messages that fit none of your classes, "
            "or that are worded unlike the file. Real users send many of both, and precision is "
            "then lower. To cover them, label real messages and use --calibrate."
        )
    return lines


def evaluation_report(found: Record) -> list[str]:
    """What `evaluate_model` found."""
    lines = [
        f"{_count(found['rows'], 'row')}, {found['out_of_scope']:,} of them out of scope. "
        f"The threshold is {found['threshold']:g}.",
        *_unknown(found["unknown_labels"]),
    ]
    if found["in_training"] is None:
        lines.append("This model (format 1) cannot tell which rows it was trained on.")
    for use in "training", "calibration":
        if found[f"in_{use}"]:
            lines.append(
                f"Warning: {_count(found[f'in_{use}'], 'row')} also served in {use}, which "
                f"flatters the model: {_some([*map(_quoted, found[f'{use}_examples'])])}."
            )
    measures = list(MEASURES)[: 5 if found["out_of_scope"] else 3]
    rows = [[MEASURES[m], _share(found, m), _share(found["whole"], m)] for m in measures]
    lines += ["", *_table(["With 95% intervals", "this model", "whole text"], rows)]
    if found["gain"] is not None:
        low, high = (100 * end for end in found["gain_interval"])
        lines.append(
            f"Accuracy against the whole text: {100 * found['gain']:+.1f} points "
            f"({low:+.1f} to {high:+.1f})."
        )
    rows = [
        [name, f"{one['counts']['accuracy'][1]:,}", *(_share(one, m) for m in measures[:3])]
        for name, one in found["classes"].items()
    ]
    lines += ["", *_table(["Class", "rows", *measures[:3]], rows)]
    lines += ["", "The commonest confusions:" if found["confusions"] else "No confusions."]
    for one in found["confusions"]:
        lines.append(f"{one['count']:,} x {one['label']}, answered as {one['answer']}")
        lines += [f"    {_quoted(text)}" for text in one["examples"]]
    return lines


def _unknown(labels: list[str]) -> list[str]:
    advice = "Any answer to their rows is wrong. If they fit no class, name them in --out-of-scope."
    return [f"The model has no class {_some([*map(repr, labels)])}. {advice}"] if labels else []


def _share(found: Record, measure: str) -> str:
    if found[measure] is None:
        return "-"
    low, high = found["intervals"][measure]
    return f"{found[measure]:.1%} ({100 * low:.1f} to {100 * high:.1f})"


def _table(header: list[str], rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows)]


def _quoted(text: str) -> str:
    return f'"{text[:100]}{"..." if text[100:] else ""}"'


def _some(items: Sequence[object]) -> str:
    return ", ".join(map(str, items[:5])) + (", ..." if items[5:] else "")


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"
