"""The cells of a CSV, TSV, JSON or xlsx file, as people save them. Rows count from 1."""

import csv
import io
import json
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import charset_normalizer
import pandas as pd

SEPARATORS = "\t;|,"
NO_SEPARATOR = "\x1f"  # in a file of one column, a comma is part of the text
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
HEAD = 100_000  # the characters of a file in which the header is looked for

Rows = list[list[Any]]


def decoded(content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, with every line end as a line feed, and its encoding."""
    if not encoding:
        # Not preemptive: a message that mentions "charset=..." says nothing about its file.
        fits = charset_normalizer.from_bytes(
            content, threshold=0.5, cp_isolation=ENCODINGS, preemptive_behaviour=False
        )
        if not fits:
            raise ValueError("it is not UTF-8, UTF-16 or Windows-1252 text. Name its --encoding.")
        # In a short file, the library's first choice can be "20â‚¬" for "20€".
        encoding = max(fits, key=lambda fit: fit.encoding == "utf_8").encoding
    try:
        text = content.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"cannot read it with --encoding {encoding}: {error}") from error
    return io.StringIO(text.removeprefix("\ufeff"), newline=None).read(), encoding


def separator_of(text: str, is_header: Callable[[list[str]], bool] | None) -> str:
    """The header's separator. With no header, the one that the most lines hold."""
    lines = text[:HEAD].split("\n")
    if is_header is None:
        return max(SEPARATORS, key=lambda sign: sum(sign in line for line in lines))
    for line in lines:
        for sign in [sign for sign in SEPARATORS if sign in line] or NO_SEPARATOR:
            if is_header(line.replace('"', "").split(sign)):
                return sign
    return ","


def delimited(text: str, separator: str) -> Iterator[tuple[list[str], list[str]]]:
    """Each row's cells, and its lines as they stand in the file."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + 1))
    lines, done = io.StringIO(f"{text}\n").readlines(), 0
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield cells, lines[done : reader.line_num]
        done = reader.line_num


def quotes_close(lines: list[str], separator: str) -> bool:
    """Whether each quoted cell ends with a quote. A swallowed 5" ends one in mid-text."""
    trimmed = [re.sub(f'" +(?=[{separator}\n])', '"', line) for line in lines]
    try:
        return any(csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False


def look_like_rows(lines: list[str], separator: str, columns: Sequence[int], width: int) -> bool:
    """Whether each line fills `columns` by itself. In prose, a space follows the separator."""
    rows = [line.split(separator) for line in lines if line.strip()]
    return len(rows) > 1 and all(
        len(cells) >= width and all(cells[n][:1].strip() for n in columns) for cells in rows
    )


def workbook(content: bytes) -> dict[str, Rows]:
    """The rows of each sheet. An error such as #N/A is an empty cell."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
            options = {"header": None, "dtype": object, "na_filter": False, "engine": "openpyxl"}
            sheets = pd.read_excel(io.BytesIO(content), None, **options)
    except Exception as error:  # openpyxl has no one class for a damaged file
        raise ValueError(f"it is not an xlsx workbook, or is damaged ({error}).") from error
    return {name: table.where(table.notna(), "").values.tolist() for name, table in sheets.items()}


def json_records(text: str) -> dict[int, dict[str, Any]]:
    """The objects of a JSON array or of JSON Lines, by their number or their line."""
    whole = _json(text)
    if whole is None and text.lstrip().startswith("["):
        json.loads(text)  # its error names the line of the damage
    if isinstance(whole, dict) and all(isinstance(part, list | dict) for part in whole.values()):
        # Either {"data": [...]}, or one entry a column, as pandas writes it.
        first, *others = whole.values() or [[]]
        whole = pd.DataFrame(whole, dtype=object).to_dict("records") if others else first
    if isinstance(whole, list):
        unit, records = "item", dict(enumerate(whole, 1))
    else:
        lines = enumerate(text.split("\n"), 1)
        unit, records = "line", {number: _json(line) for number, line in lines if line.strip()}
    for number, record in records.items():
        if not isinstance(record, dict):
            raise ValueError(f"{unit} {number} is not one JSON object, with a text in it.")
    return records


def _json(text: str) -> Any:
    try:
        # As a float, the label 1.50 would become 1.5.
        return json.loads(text, parse_float=Decimal, parse_constant=lambda _: None)
    except ValueError:
        return None
