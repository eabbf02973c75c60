"""What reading a file and training on it showed, in plain sentences (notebook 13)."""

from collections import Counter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from helpers.messages.model import Model
    from helpers.messages.tables import Examples


def file_report(examples: "Examples") -> list[str]:
    """How many rows were read, and which were left out."""
    encoding = f" ({examples.encoding.replace('_', '-')})" if examples.encoding else ""
    lines = [f"Read {_count(len(examples.texts), 'row')}{encoding}."]
    for lack, rows in ("text", examples.without_text), ("label", examples.without_label):
        if rows:
            numbers = ", ".join(map(str, rows[:5])) + (", ..." if rows[5:] else "")
            lines.append(f"Skipped {_count(len(rows), 'row')} without a {lack}: row {numbers}.")
    spellings = Counter(label.casefold() for label in set(examples.labels))
    if twins := sorted(label for label in set(examples.labels) if spellings[label.casefold()] > 1):
        lines.append(f"Labels that differ only in case are separate classes: {twins[:6]}.")
    return lines


def training_report(model: "Model") -> list[str]:
    """The classes, whether splitting helped, and what the threshold promises."""
    record, classes = model.record, list(model.record["classes"].items())
    shown = [f"{label} ({rows:,})" for label, rows in classes]
    shown = [*shown[:4], "...", *shown[-2:]] if shown[8:] else shown
    lines = [
        f"{len(classes)} classes: {', '.join(shown)}.",
        f"{_count(record['duplicates'], 'duplicate row')} dropped; "
        f"{_count(record['conflicts'], 'text')} with conflicting labels kept.",
    ]
    if compared := record["compared"]:
        lines.append(
            f"Accuracy on {_count(compared, 'held-out row')}: "
            f"{record['right_whole'] / compared:.1%} whole, "
            f"{record['right_split'] / compared:.1%} split."
        )
        use = "splits, which pays most on long messages" if model.splits else "reads texts whole"
        effect = record["splitting"].replace("does not help", "does not measurably help")
        lines.append(f"Splitting {effect} on these rows. The model {use}.")
    return [*lines, *_promise(model)]


def _promise(model: "Model") -> list[str]:
    record = model.record
    wanted = f"{100 * record['precision']:g}% precision"
    confidence = f"{100 * record['confidence']:g}% confidence"
    if safe := record["safe"]:
        return [
            f"Threshold {model.threshold:g}: at least {wanted} on messages like these, with "
            f"{confidence}.",
            f"It answered {safe['coverage']:.1%} of the held-out rows, "
            f"{safe['precision']:.1%} of them rightly.",
        ]
    reason = f"No threshold is safe: the held-out rows do not prove {wanted} with {confidence}."
    if record["compared"] < record["rows_needed"]:
        reason = (
            f"Too few rows to promise anything: {wanted} with {confidence} needs at least "
            f"{record['rows_needed']:,} held-out rows, and there are {record['compared']:,}."
        )
    return [
        reason,
        f"Trained again on all rows, with threshold {model.threshold:g} and no promise.",
    ]


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"
