"""Write a table of messages again, with the answers in new columns."""

import csv
import io
import json
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from helpers.files import Record, write_whole
from helpers.messages.cells import NO_SEPARATOR, Rows
from helpers.messages.tables import Table

KINDS = (".csv", ".tsv", ".xlsx", ".jsonl", ".json")
MAX_CELL = 32_767  # characters in a cell of a workbook
_FORMULA = re.compile(r"\s*(?![+-]?[\d.,]+$)[=+\-@]")  # a number such as -5 is none


def check_answers(source: Path, table: Table, out: Path) -> None:
    """Refuse a place for the answers that would lose anything."""
    if out.suffix.lower() not in KINDS:
        raise ValueError(f"--out must end in {', '.join(KINDS)}, and {out} does not.")
    if out.exists() and (out.is_dir() or out.samefile(source)):
        raise ValueError(f"Will not overwrite {out}: choose a new file for the answers.")
    if out.suffix.lower() == ".xlsx":
        for number, row in table.rows.items():
            if any(len(str(cell)) > MAX_CELL for cell in row):
                raise ValueError(
                    f"Row {number} has a cell of over {MAX_CELL:,} characters, which a workbook "
                    "cannot hold. Write a .csv."
                )


def write_answers(table: Table, names: Sequence[str], answers: list[Record], out: Path) -> None:
    """Each row of `table`, followed by its answer's values under `names`."""
    taken = {str(name).strip().casefold() for name in table.header}
    ending = next(
        end
        for end in (f"_{n}" if n > 1 else "" for n in count(1))
        if not taken & {name + end for name in names}
    )
    header = [*table.header, *(name + ending for name in names)]
    rows = [[*row, *new.values()] for row, new in zip(table.rows.values(), answers, strict=True)]
    match out.suffix.lower():
        case ".xlsx":
            content = _workbook([header, *rows])
        case ".jsonl" | ".json" as kind:
            keys = [
                f"{name}_{n + 1}" if name in header[:n] else str(name)
                for n, name in enumerate(header)
            ]
            lines = [_json(dict(zip(keys, row, strict=True))) for row in rows]
            text = "\n".join(lines) if kind == ".jsonl" else "[{}]".format(",\n".join(lines))
            content = f"{text}\n".encode(errors="backslashreplace")
        case kind:
            own = "," if table.separator in (None, NO_SEPARATOR, "\t") else str(table.separator)
            content = _delimited([header, *rows], "\t" if kind == ".tsv" else own)
    write_whole(out, content)


def _json(value: Any) -> str:
    def plain(other: Any) -> float | str:
        return float(other) if hasattr(other, "__float__") else str(other)

    return json.dumps(value, ensure_ascii=False, default=plain)


def _flat(cell: Any) -> Any:
    return _json(cell) if isinstance(cell, list | dict) else cell


def _delimited(rows: Rows, separator: str) -> bytes:
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows(
        # The apostrophe tells a spreadsheet that the cell is text.
        [f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else _flat(c) for c in row]
        for row in rows
    )
    text = file.getvalue()  # without the byte order mark, Excel misreads UTF-8
    return text.encode("utf-8" if text.isascii() else "utf-8-sig", "backslashreplace")


def _workbook(rows: Rows) -> bytes:
    book, file = openpyxl.Workbook(), io.BytesIO()
    for down, row in enumerate(rows, 1):
        for across, value in enumerate(map(_flat, row), 1):
            cell = book.active.cell(down, across)
            if not isinstance(value, str):
                cell.value = value
            elif value:
                cell.value = ILLEGAL_CHARACTERS_RE.sub(lambda c: f"_x{ord(c[0]):04X}_", value)
                cell.data_type = "s"  # never a formula
    book.save(file)
    return file.getvalue()
