"""The cells of a file or a table, as people save them. Rows count from 1."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Any

import chardet
import openpyxl
import pandas as pd
import pyarrow.parquet

MAX_BYTES, MAX_CELLS = 100_000_000, 30_000_000
SEPARATORS = "\t;|,"
NO_SEPARATOR = "\x1f"  # in a file of one column, a comma is part of the text
HEAD = 100_000  # the characters of a file in which the header is looked for
ENCODINGS = (
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 "
    "cp1250 cp1251 cp1252 cp1253 cp1254 cp932 gb18030"
).split()
# The commonest of the old encodings wins a close call. Else "£20" in a short file can be "Ł20".
FAVOUR = {"cp1252": 1.5}

Sheet = dict[int, list[Any]]  # rows by number. Row 0 is a header that is not a row of the file.
IsHeader = Callable[[Iterable[Any]], object]


def check_size(height: int, width: int) -> None:
    if height * width > MAX_CELLS:
        raise ValueError(
            f"it spans {height:,} rows and {width:,} columns, and the limit is {MAX_CELLS:,} "
            "cells. Is there a stray cell far from the others?"
        )


def decoded(content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, with every line end as a line feed, and its encoding."""
    if not encoding:
        guesses = chardet.detect_all(
            content, True, max_bytes=MAX_BYTES, include_encodings=ENCODINGS, compat_names=False
        )
        best = max(guesses, key=lambda one: one["confidence"] * FAVOUR.get(str(one["encoding"]), 1))
        encoding = best["encoding"] or "utf-8"
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"cannot read it with --encoding {encoding}: {error}") from error
    return text.removeprefix("\ufeff"), encoding


def is_list(text: str, kind: str) -> bool:
    """Whether a file with no header is not a table, but one message a line, commas and all."""
    widths = set(map(len, Delimited(text, None).sheet.values())) - {0}
    return len(widths) > 1 or (kind != ".csv" and "\t" not in text)


def separator_of(text: str, is_header: IsHeader | None) -> str:
    """The header's separator. With no header, the one that the most lines hold."""
    lines = text[:HEAD].split("\n")
    if is_header is None:
        return max(SEPARATORS, key=lambda sign: sum(sign in line for line in lines))
    for line in lines:
        for sign in [sign for sign in SEPARATORS if sign in line] or NO_SEPARATOR:
            if is_header(line.replace('"', "").split(sign)):
                return sign
    return ","


class Delimited:
    """CSV or TSV. It keeps the lines of each row, to find a stray quote or comma in them."""

    def __init__(self, text: str, is_header: IsHeader | None) -> None:
        self.sign = sign = separator_of(text, is_header)
        csv.field_size_limit(MAX_BYTES)
        lines = io.StringIO(f"{text}\n").readlines()
        # Many TSV files have no quoting: each line is a row, and a quote is only a character.
        tabs = {line.count("\t") for line in lines if line.strip()}
        plain = sign == "\t" and len(tabs) == 1 and not self._quotes_close(lines)
        quote = None if plain else '"'
        reader = csv.reader(lines, delimiter=sign, quotechar=quote, skipinitialspace=True)
        rows, done = [], 0
        self.lines: list[list[str]] = [[]]
        for row in reader:
            rows.append(row)
            self.lines.append(lines[done : reader.line_num])
            done = reader.line_num
        self.sheet = numbered(rows)

    def check(self, top: int, rows: Sheet, columns: list[int]) -> Iterator[str]:
        """Refuse a broken row, and warn of a doubtful one. `columns`: the text's, the label's."""
        header, text, label = self.sheet[top], columns[0], columns[-1]
        named = max(n + 1 for n, name in enumerate(header) if name.strip())
        labels = Counter(row[label].strip() for row in rows.values() if row[label:])
        # In prose a space follows a comma. That is a clue, unless the header has such spaces too.
        spaced = f"{self.sign} " in "".join(self.lines[top])
        advice = f"A text that holds {self.sign!r} needs double quotes around it."

        def look_like_rows(lines: list[str]) -> bool:
            width = max(columns) + 1 if columns[1:] else max(len(header), 2)
            parts = [line.split(self.sign) for line in lines if line.strip()]
            if len(parts) < 2 or min(map(len, parts)) < width:
                return False
            cells = [part[n] for part in parts for n in columns]
            prose = not spaced and any(cell.startswith(" ") for cell in cells)
            labelled = sum(part[label].strip() in labels for part in parts)
            return all(map(str.strip, cells)) and (labelled > 1 or not prose)

        for number, row in rows.items():
            lines = self.lines[number]
            if lines[1:] and not self._quotes_close(lines):
                raise ValueError(f"a quote in row {number} is left open, or is not doubled.")
            if lines[1:] and look_like_rows(lines):
                # Two stray quotes make a valid cell. Two lines with a comma may well be one text.
                if lines[2:] or self.sign == "\t":
                    raise ValueError(f"a quote in row {number} is left open, and swallows rows.")
                yield f"Row {number} has two lines. Is a quote left open there?"
            if len(row) > len(header) and "".join(row[named:]).strip():
                raise ValueError(f"row {number} has more cells than the header has names. {advice}")
            del row[len(header) :]
            if not spaced and any(row[text + 1 :]) and f"{row[text]}{self.sign} " in lines[0]:
                if label != text + 1:
                    yield f"The text in row {number} may be cut short. {advice}"
                elif labels[row[label].strip()] == 1 and any(row[label + 1 :]):
                    raise ValueError(f"row {number} gets the label {row[label]!r}. {advice}")

    def _quotes_close(self, lines: list[str]) -> bool:
        """Whether each quoted cell ends with a quote. A swallowed 5" ends one in mid-text."""
        trimmed = (re.sub(f'" +(?=[{self.sign}\n])', '"', line) for line in lines)
        try:
            list(csv.reader(trimmed, delimiter=self.sign, skipinitialspace=True, strict=True))
        except csv.Error:
            return False
        return True


def numbered(rows: list[list[Any]]) -> Sheet:
    """The rows by their number, without the empty ones at the end."""
    while rows and not "".join(map(str, rows[-1])).strip():
        rows.pop()
    return dict(enumerate(rows, 1))


def workbook(content: bytes) -> dict[str, Sheet]:
    """The sheets of an xlsx file. It is read row by row, since a tiny file can span billions."""
    file = io.BytesIO(content)
    try:
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
            raise ValueError(f"unpacked, it is larger than the limit of {MAX_BYTES // 10**6} MB.")
        with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            return {sheet.title: _worksheet(sheet) for sheet in book.worksheets}
    except ValueError:
        raise
    except Exception as error:  # openpyxl has no one class for a damaged file
        raise ValueError(f"it is not an xlsx workbook, or is damaged ({error}).") from error


def _worksheet(sheet: Any) -> Sheet:
    sheet.reset_dimensions()  # some programs state a wrong size
    rows, width = [], 0
    for values in sheet.values:
        row = ["" if value is None else value for value in values]
        while row[-1:] == [""]:  # cells that have only a style
            row.pop()
        rows.append(row)
        width = max(width, len(row))
        check_size(len(rows), width if row else 0)
    return numbered(rows)


def parquet(content: bytes) -> Sheet:
    from datasets import Dataset  # a slow import

    file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    check_size(file.metadata.num_rows, file.metadata.num_columns)
    return in_memory(Dataset(file.read()))


def in_memory(table: Any, numbers: Iterable[int] = range(1, MAX_CELLS)) -> Sheet:
    """A DataFrame, or a `datasets.Dataset`. A ClassLabel's numbers become its names."""
    if hasattr(table, "features") and not isinstance(table, pd.DataFrame):
        features, table = table.features, pd.DataFrame(table.to_dict(), dtype=object)
        for column, feature in features.items():
            if hasattr(feature, "names"):  # -1, which means "no label", becomes an empty cell
                table[column] = table[column].map(dict(enumerate(feature.names)))
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"Expected a path, a DataFrame or one Dataset, not {type(table).__name__}.")
    rows = table.astype(object).where(table.notna(), None).values.tolist()
    return {0: list(table.columns), **dict(zip(numbers, rows, strict=False))}


def json_sheets(text: str, is_header: IsHeader) -> dict[str, Sheet]:
    """An array of objects, the arrays inside an object, an entry a column, or JSON Lines."""
    whole = _json(text)
    if whole is None and text.lstrip().startswith("["):
        json.loads(text)  # its error names the line of the damage
    if isinstance(whole, dict) and is_header(whole):
        if all(isinstance(part, list | dict) for part in whole.values()):  # as pandas writes it
            return {"": in_memory(pd.DataFrame(whole, dtype=object))}
        whole = [whole]
    arrays = {name: _objects("item", enumerate(items, 1)) for name, items in _arrays(whole, "")}
    lines = ((n, _json(line)) for n, line in enumerate(text.split("\n"), 1) if line.strip())
    return arrays or {"": _objects("line", lines)}


def _arrays(value: Any, name: str) -> Iterator[tuple[str, list[Any]]]:
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _arrays(part, f"{name}.{key}" if name else key)
    elif isinstance(value, list) and dict in map(type, value):
        yield name, value


def _objects(unit: str, items: Iterable[tuple[int, Any]]) -> Sheet:
    records = dict(items)
    for number, record in records.items():
        if not isinstance(record, dict):
            raise ValueError(f"{unit} {number} is not one JSON object, with a text in it.")
    check_size(len(records), len(set().union(*records.values())))
    return in_memory(pd.DataFrame(records.values(), dtype=object), records)


def _json(text: str) -> Any:
    try:
        # As a float, the label 1.50 would become 1.5.
        return json.loads(text, parse_float=Decimal)
    except ValueError:
        return None
