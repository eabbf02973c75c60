"""Write a table of messages again, with the answers in new columns."""

import csv
import io
import json
import os
import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, KNOWN_TYPES

from helpers.files import Record, write_whole
from helpers.messages.folders import check_room
from helpers.messages.tables import Table

KINDS = (".csv", ".tsv", ".xlsx", ".jsonl", ".json")
MAX_CHARACTERS, MAX_DIGITS = 32_767, 15  # that a cell of a workbook holds
ANSWER_BYTES = 200  # the room for an answer, apart from its piece of the text
_FORMULA = re.compile(r"\s*(?![+-]?[\d.,]+$)[=+\-@]")  # a number such as -5 is none


def check_answers(table: Table, out: Path, overwrite: bool = False) -> None:
    """Before the work: refuse a place that cannot take the answers, or that would lose anything."""
    _check_name(table, out, overwrite)
    trial = _content(table, table.header, list(table.rows.values()), out)
    check_room(out, 2 * len(trial) + ANSWER_BYTES * len(table.rows))


def write_answers(
    table: Table, names: Sequence[str], answers: list[Record], out: Path, overwrite: bool = False
) -> None:
    """Each row of `table`, followed by its answer's values under `names`."""
    taken = {str(name).strip().casefold() for name in table.header}
    new_names, endings = list(names), count(2)
    while taken.intersection(new_names):
        ending = next(endings)
        new_names = [f"{name}_{ending}" for name in names]
    rows = [[*row, *new.values()] for row, new in zip(table.rows.values(), answers, strict=True)]
    _check_name(table, out, overwrite)
    write_whole(out, _content(table, table.header + new_names, rows, out))


def _check_name(table: Table, out: Path, overwrite: bool) -> None:
    if out.suffix.lower() not in KINDS:
        raise ValueError(f"--out must end in {', '.join(KINDS)}, and {out} does not.")
    if out.is_dir() or (table.path and out.exists() and out.samefile(table.path)):
        raise ValueError(f"Will not overwrite {out}: choose a new file for the answers.")
    if os.path.lexists(out) and not overwrite:
        raise ValueError(f"Will not overwrite {out} without --overwrite (overwrite=True).")


def _content(table: Table, header: list[Any], rows: list[list[Any]], out: Path) -> bytes:
    kind = out.suffix.lower()
    if kind == ".xlsx":
        return _workbook([header, *rows])
    if kind in (".jsonl", ".json"):
        keys = [f"{key}_{n + 1}" if key in header[:n] else str(key) for n, key in enumerate(header)]
        lines = [_json(dict(zip(keys, row, strict=True))) for row in rows]
        text = "\n".join(lines) if kind == ".jsonl" else "[{}]".format(",\n".join(lines))
        return f"{text}\n".encode(errors="backslashreplace")
    own = table.delimited.sign if table.delimited and table.delimited.sign in ";|" else ","
    file = io.StringIO()
    csv.writer(file, delimiter="\t" if kind == ".tsv" else own).writerows(
        # The apostrophe tells a spreadsheet that the cell is text.
        [f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else _flat(c) for c in row]
        for row in [header, *rows]
    )
    text = file.getvalue()  # without the byte order mark, Excel misreads UTF-8
    return text.encode("utf-8" if text.isascii() else "utf-8-sig", "backslashreplace")


def _workbook(rows: list[list[Any]]) -> bytes:
    book, file = openpyxl.Workbook(), io.BytesIO()
    for down, row in enumerate(rows, 1):
        for across, value in enumerate(map(_flat, row), 1):
            cell = book.active.cell(down, across)
            # As a number, a long id would lose its last digits. A workbook has no time zones.
            long = isinstance(value, int | Decimal) and len(str(value)) > MAX_DIGITS
            if long or getattr(value, "tzinfo", None) or not isinstance(value, KNOWN_TYPES):
                value = str(value) if isinstance(value, int) else _plain(value)
            if not isinstance(value, str):
                cell.value = value
            elif len(value) > MAX_CHARACTERS:
                raise ValueError(f"Row {down} has a cell too long for a workbook. Write a .csv.")
            elif value:
                cell.value = ILLEGAL_CHARACTERS_RE.sub(lambda c: f"_x{ord(c[0]):04X}_", value)
                cell.data_type = "s"  # never a formula
    book.save(file)
    return file.getvalue()


def _plain(value: Any) -> float | str:
    """For what JSON or a workbook cannot hold: a float if that loses no digit, else the text."""
    exact = isinstance(value, Decimal) and Decimal(str(float(value))) == value
    return float(value) if exact else str(value)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=_plain)


def _flat(cell: Any) -> Any:
    return _json(cell) if isinstance(cell, list | dict) else cell
