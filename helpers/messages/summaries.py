"""What reading a file, training on it and measuring showed, in plain sentences (notebook 13)."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from tabulate import tabulate

from helpers.files import Record
from helpers.messages.training_rows import FOREIGN, USES

if TYPE_CHECKING:
    from helpers.messages.model import Model
    from helpers.messages.tables import Examples

SHOWN = 5  # items of a list
MEASURES = {
    "accuracy": "accuracy: in-scope rows with the right label",
    "precision": "precision: accepted answers that are right",
    "coverage": "coverage: rows that get an accepted answer",
    "in_scope_coverage": "coverage of the rows in scope",
    "out_of_scope_accepted": "coverage of the rows out of scope",
}


def file_report(examples: "Examples") -> list[str]:
    """How many rows were read, and which were left out."""
    encoding = f" ({examples.encoding})" if examples.encoding else ""
    lines = [f"Read {_rows(len(examples.texts))}{encoding}."]
    for lack, rows in ("text", examples.without_text), ("label", examples.without_label):
        if rows:
            lines.append(f"Skipped {_rows(len(rows))} without a {lack}: row {_some(rows)}.")
    spellings = defaultdict(list)
    for label in sorted(set(examples.labels)):
        spellings[_meaning(label)].append(repr(label))
    twins = [" and ".join(some) for some in spellings.values() if some[1:]]
    if twins:
        lines.append(
            "Labels that differ only in case, punctuation or the way a number is written are "
            f"separate classes: {_some(twins)}."
        )
    return lines + examples.warnings


def _meaning(label: str) -> object:
    label = unicodedata.normalize("NFKC", label)
    if re.fullmatch(r"[+-]?\d+([.,]\d*)?", label):
        return float(label.replace(",", "."))
    return re.sub(r"[\W_]+", "", label.casefold()) or label


def training_report(model: "Model") -> list[str]:
    """The classes, the comparison with the whole text, and what the threshold promises."""
    record, classes = model.record, model.record["classes"]
    sizes = (f"{label} ({rows:,})" for label, rows in classes.items())
    lines = [f"{len(classes)} classes: {_some(sizes)}."]
    single = [repr(label[:40]) for label in classes if classes[label] == 1]
    if single:
        lines.append(
            f"Warning: there is only a single row for {_some(single)}. Such a class is seldom "
            "found. Add rows, or correct the label."
        )
    lines += _unknown(record.get("calibration", {}).get("unknown_labels", []))
    kind = "calibration" if "calibration" in record else "held-out"
    values = record | {"kind": kind, "threshold": model.threshold}
    for name in "whole", "split":
        values[name] = record[f"right_{name}"] / max(1, record["compared"])
    for name in "precision", "confidence":
        values[name] = f"{100 * record[name]:g}% {name}"
    surest = record.get("calibration", {}).get("surest")
    values["chosen"] = record["safe"] or surest
    values["proven"] = surest and int(100 * surest["bound"])  # rounded down, as it is a promise
    return lines + [sentence.format_map(values) for sentence in _sentences(model, values)]


def _sentences(model: "Model", record: Record) -> Iterator[str]:
    """The sentences that are true of this training. `record` fills their braces."""
    calibrated = "calibration" in record
    yield "Duplicate rows dropped: {duplicates:,}. Texts with conflicting labels: {conflicts:,}."
    if (record.get("unread") or 0) > FOREIGN:
        yield (
            "Warning: the default encoder knows only English, and cannot read {unread:.0%} of "
            "this text. Train with --multilingual (multilingual=True)."
        )
    if calibrated:
        yield (
            "Calibrating on {held_out:,} rows, {calibration[out_of_scope]:,} of them out of "
            "scope. Left out {calibration[in_training]:,} that are also training rows."
        )
    if record["compared"]:
        yield (
            "Accuracy on {compared:,} {kind} rows in scope: {whole:.1%} read whole, "
            "{split:.1%} when pieces may be read too."
        )
        yield {
            "helps": "Reading pieces helps on these rows.",
            "does not help": "Reading pieces makes no clear difference on these rows.",
            "hurts": "Reading pieces hurts on these rows, and --no-split turns it off.",
        }[record["splitting"]]
    if not model.splits:
        yield "The model reads every message whole."
    if record["safe"]:
        yield (
            "Threshold {threshold:g}: at least {precision} on messages like the {kind} rows, "
            "with {confidence}."
        )
    elif record["held_out"] < record["rows_needed"]:
        yield (
            "Too few rows to promise {precision} with {confidence}: that needs at least "
            "{rows_needed:,} {kind} rows, and there are {held_out:,}."
        )
    else:
        yield "No threshold is safe: the {kind} rows do not prove {precision} with {confidence}."
    if record["chosen"]:
        if not record["safe"]:
            yield (
                "Threshold {threshold:g} proves the most: at least {proven}% precision on "
                "messages like the {kind} rows, with {confidence}."
            )
        yield "It answered {chosen[coverage]:.1%} of them, {chosen[precision]:.1%} rightly."
    elif calibrated:
        yield "Saved with threshold {threshold:g} and no promise."
    else:
        yield "Trained again on all rows, with threshold {threshold:g} and no promise."
    if not calibrated:
        yield (
            "These figures and any promise do not cover messages that fit none of your classes, "
            "or that are worded unlike the file. Real users send many of both, and precision is "
            "then lower. To cover them, label real messages and use --calibrate."
        )


def evaluation_report(found: Record) -> list[str]:
    """What `evaluate_model` found."""
    start = "{rows:,} rows, {out_of_scope:,} of them out of scope. The threshold is {threshold:g}."
    lines = [start.format_map(found), *_unknown(found["unknown_labels"])]
    if found["in_training"] is None:
        lines.append("This model (format 1) cannot tell which rows it was trained on.")
    for use in USES:
        again, examples = found[f"in_{use}"], _some(map(_quoted, found[f"{use}_examples"]))
        if again:
            lines.append(
                f"Warning: {_rows(again)} also served in {use}, which flatters the model: "
                f"{examples}."
            )
    common = ["accuracy", "precision", "coverage"]
    measures = MEASURES if found["out_of_scope"] else common
    rows = [[MEASURES[m], _share(found, m), _share(found["whole"], m)] for m in measures]
    lines += _table(rows, "With 95% intervals", "this model", "whole text")
    if found["gain"] is not None:
        points = (100 * value for value in (found["gain"], *found["gain_interval"]))
        gain = "Accuracy against the whole text: {:+.1f} points ({:+.1f} to {:+.1f})."
        lines.append(gain.format(*points))
    rows = [
        [name, one["counts"]["accuracy"][1], *(_share(one, m) for m in common)]
        for name, one in found["classes"].items()
    ]
    lines += _table(rows, "Class", "rows", *common)
    lines += ["", "The commonest confusions:" if found["confusions"] else "No confusions."]
    for one in found["confusions"]:
        lines.append("{count:,} x {label}, answered as {answer}".format_map(one))
        lines += [f"    {_quoted(text)}" for text in one["examples"]]
    return lines


def _unknown(labels: list[str]) -> list[str]:
    advice = "Any answer to their rows is wrong. If they fit no class, name them in --out-of-scope."
    return [f"The model has no class {_some(map(repr, labels))}. {advice}"] if labels else []


def _share(found: Record, measure: str) -> str:
    if found[measure] is None:
        return "-"
    percents = (100 * value for value in (found[measure], *found["intervals"][measure]))
    return "{:.1f}% ({:.1f} to {:.1f})".format(*percents)


def _table(rows: list, *header: str) -> list[str]:
    # Else the label 007 would be printed as 7.
    return ["", *tabulate(rows, header, "plain", disable_numparse=True).split("\n")]


def _quoted(text: str) -> str:
    return f'"{text[:100]}{"..." if text[100:] else ""}"'


def _some(items: Iterable[object]) -> str:
    words = list(map(str, items))
    return ", ".join(words[:SHOWN]) + (", ..." if words[SHOWN:] else "")


def _rows(number: int) -> str:
    return "1 row" if number == 1 else f"{number:,} rows"
