"""Write a table of messages again, with the answers in new columns."""

import csv
import io
import json
import os
import re
from decimal import Decimal
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, NUMERIC_TYPES, TIME_TYPES

from helpers.files import Record, write_whole
from helpers.messages.folders import check_room
from helpers.messages.tables import Table, plain_name

KINDS = (".csv", ".tsv", ".xlsx", ".jsonl", ".json")
MAX_CHARACTERS, MAX_DIGITS = 32_767, 15  # that a cell of a workbook holds
ANSWER_BYTES = 200  # the room for an answer, apart from its piece of the text
NOT_TEXT = (*NUMERIC_TYPES, *TIME_TYPES, type(None))
_FORMULA = re.compile(r"^(?=\s*(?![+-]?[\d.,]+$)[=+\-@])")  # its start. A number like -5 is none.


def check_answers(table: Table, out: Path, overwrite: bool = False) -> None:
    """Before the work: refuse a place that cannot take the answers, or that would lose anything."""
    if out.suffix.lower() not in KINDS:
        raise ValueError(f"--out must end in {', '.join(KINDS)}, and {out} does not.")
    if out.is_dir() or (table.path and out.exists() and out.samefile(table.path)):
        raise ValueError(f"Will not overwrite {out}: choose a new file for the answers.")
    if os.path.lexists(out) and not overwrite:
        raise ValueError(f"Will not overwrite {out} without --overwrite (overwrite=True).")
    trial = _content([table.header, *table.rows.values()], out, table.separator)
    check_room(out, 2 * len(trial) + ANSWER_BYTES * len(table.rows))


def write_answers(
    table: Table, names: list[str], answers: list[Record], out: Path, overwrite: bool = False
) -> None:
    """Each row of `table`, followed by its answer's values under `names`."""
    check_answers(table, out, overwrite)
    new_names, ending = names, 1
    while set(new_names).intersection(map(plain_name, table.header)):
        ending += 1
        new_names = [f"{name}_{ending}" for name in names]
    rows = [[*row, *new.values()] for row, new in zip(table.rows.values(), answers, strict=True)]
    write_whole(out, _content([[*table.header, *new_names], *rows], out, table.separator))


def _content(rows: list[list], out: Path, separator: str) -> bytes:
    """The bytes of the file. The first row is the header."""
    kind = out.suffix.lower()
    if kind == ".xlsx":
        return _workbook(rows)
    if kind in (".jsonl", ".json"):
        header = rows[0]
        # Two columns may share a name, but two keys may not.
        keys = [f"{key}_{n + 1}" if key in header[:n] else str(key) for n, key in enumerate(header)]
        lines = [_json(dict(zip(keys, row, strict=True))) for row in rows[1:]]
        text = "\n".join(lines) if kind == ".jsonl" else "[{}]".format(",\n".join(lines))
        return f"{text}\n".encode(errors="backslashreplace")
    own = separator if separator in ";|" else ","
    file = io.StringIO()
    writer = csv.writer(file, delimiter="\t" if kind == ".tsv" else own)
    for row in rows:
        # The apostrophe tells a spreadsheet that the cell is text.
        writer.writerow(_FORMULA.sub("'", c) if isinstance(c, str) else _flat(c) for c in row)
    text = file.getvalue()  # without the byte order mark, Excel misreads UTF-8
    return text.encode("utf-8" if text.isascii() else "utf-8-sig", "backslashreplace")


def _workbook(rows: list[list]) -> bytes:
    book, file = openpyxl.Workbook(), io.BytesIO()
    for down, row in enumerate(rows, 1):
        for across, value in enumerate(map(_flat, row), 1):
            text = ILLEGAL_CHARACTERS_RE.sub(lambda c: f"_x{ord(c[0]):04X}_", str(value))
            if len(text) > MAX_CHARACTERS:
                raise ValueError(f"Row {down} has a cell too long for a workbook. Write a .csv.")
            # As a number, a long id would lose its last digits. A workbook has no time zones.
            long = isinstance(value, int | Decimal) and len(text) > MAX_DIGITS
            if long or getattr(value, "tzinfo", None) or not isinstance(value, NOT_TEXT):
                book.active.cell(down, across, text).data_type = "s"  # never a formula
            else:
                book.active.cell(down, across, value)
    book.save(file)
    return file.getvalue()


def _plain(value: Any) -> float | str:
    """For what JSON cannot hold: a float if that loses no digit, else the text."""
    exact = isinstance(value, Decimal) and Decimal(str(float(value))) == value
    return float(value) if exact else str(value)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=_plain)


def _flat(cell: Any) -> Any:
    return _json(cell) if isinstance(cell, list | dict) else cell
