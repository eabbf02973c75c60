"""Labelled messages from a CSV, TSV, JSON Lines or xlsx file, as people save them (notebook 13)."""

import csv
import io
import json
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import pandas as pd

from helpers.messages.limits import MAX_FILE_BYTES, check_text

TEXT_NAMES, LABEL_NAMES = ("text", "message", "utterance"), ("label", "intent", "category")
SEPARATORS = ",;\t|"
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
HEAD = 100_000  # the characters of a file in which the header is looked for
_INVISIBLE = re.compile("[\0\ufeff\u200b]|_x000D_")  # the last is how xlsx writes a CR

Row = tuple[int, str, str]  # its number in the file, text, label


@dataclass(frozen=True)
class Examples:
    """The usable rows of a file, and the numbers of those that lack a text or a label."""

    texts: list[str]
    labels: list[str]
    without_text: list[int]
    without_label: list[int]
    encoding: str | None  # None for a workbook


class _Header(NamedTuple):
    row: int  # from 0
    text: int
    label: int
    cells: list[str]


@dataclass(frozen=True)
class _Wanted:
    """The names that the two columns may have, and the header's row if the user gave it."""

    text: tuple[str, ...]
    label: tuple[str, ...]
    row: int | None

    def columns(self, cells: Sequence[str]) -> tuple[int | None, int | None]:
        """Where the text and the label stand among the cells of a header."""
        names = [_name(cell) for cell in cells]
        text, label = ([n for n, x in enumerate(names) if x in w] for w in (self.text, self.label))
        for kind, found in ("text", text), ("label", label):
            if text and label and len(found) > 1:
                raise ValueError(
                    f"the {kind} could be in {' or '.join(repr(cells[n]) for n in found)}. "
                    f"Rename one, or choose with --{kind}-column."
                )
        return (text[0] if text else None), (label[0] if label else None)

    def header(self, rows: Iterable[Sequence[str]]) -> _Header | None:
        """The first row that names both columns."""
        for number, cells in enumerate(rows):
            if self.row in (None, number + 1):
                text, label = self.columns(cells)
                if text is not None and label is not None:
                    return _Header(number, text, label, list(cells))
        return None

    def missing(self, start: str) -> ValueError:
        return ValueError(
            f"{f'row {self.row} does not name' if self.row else 'no row names'} both a text column "
            f"({'/'.join(self.text)}) and a label column ({'/'.join(self.label)}). The file starts "
            f"with {start[:80]!r}. Add a header, or use --text-column and --label-column."
        )


def read_examples(
    path: str | Path,
    text_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
) -> Examples:
    """Read a file. Rows count from 1, as in a spreadsheet; labels stay as they were typed."""
    path = Path(path).expanduser()
    content, kind = _content(path), path.suffix.lower()
    text, label = (_name(name) if name else None for name in (text_column, label_column))
    wanted = _Wanted(
        (text,) if text else tuple(name for name in TEXT_NAMES if name != label),
        (label,) if label else tuple(name for name in LABEL_NAMES if name != text),
        header_row,
    )
    try:
        if text and text == label:
            raise ValueError("the text and the label cannot be the same column.")
        if kind in (".xlsx", ".xlsm"):
            return _examples(_workbook_rows(content, wanted, sheet), None)
        decoded, encoding = _decode(content, encoding)
        read = _json_rows if kind in (".jsonl", ".ndjson", ".json") else _delimited_rows
        return _examples(read(decoded, wanted), encoding)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _content(path: Path) -> bytes:
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".zip", ".gz"):
        raise ValueError(f"{path}: save it as CSV, TSV, JSON Lines or xlsx first.")
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB.")
    if not content.strip():
        raise ValueError(f"{path} is empty.")
    return content


def _decode(content: bytes, encoding: str | None) -> tuple[str, str]:
    if encoding:
        try:
            return content.decode(encoding).removeprefix("\ufeff"), encoding
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"cannot read it with --encoding {encoding}: {error}") from error
    # Not preemptive: a message that mentions "charset=..." says nothing about its file.
    matches = charset_normalizer.from_bytes(
        content, threshold=0.5, cp_isolation=ENCODINGS, preemptive_behaviour=False
    )
    # In a short file, the library would rank "20â‚¬" above "20€".
    best = max(matches, key=lambda match: match.encoding == "utf_8", default=None)
    if best is None:
        raise ValueError("it is not UTF-8, UTF-16 or Windows-1252 text. Name its --encoding.")
    return str(best).removeprefix("\ufeff"), best.encoding


def _delimited_rows(content: str, wanted: _Wanted) -> list[Row]:
    content = io.StringIO(content, newline=None).read()  # every kind of line end becomes "\n"
    headers = {
        separator: header
        for separator in SEPARATORS
        if (
            header := wanted.header(
                csv.reader(io.StringIO(content[:HEAD]), delimiter=separator, skipinitialspace=True)
            )
        )
    }
    if not headers:
        raise wanted.missing(content.strip().partition("\n")[0])
    separator, header = min(headers.items(), key=lambda item: item[1].row)
    try:
        table = pd.read_csv(
            io.StringIO(content.replace("\0", "")),  # pandas would end a cell at a NUL
            sep=separator,
            skiprows=header.row,
            names=range(len(header.cells) + 8),  # room for stray separators at the end of a row
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        cause = str(error).strip().rpartition("error: ")[2]
        raise ValueError(f"a quote is left open, or a row has too many cells ({cause}).") from error
    named = max(n for n, cell in enumerate(header.cells) if cell.strip()) + 1
    for number, *extra in table.iloc[:, named:].itertuples():
        if "".join(extra).strip():
            raise ValueError(
                f"row {header.row + number + 1} has more cells than the header has names. "
                f"A text that holds {separator!r} needs double quotes around it."
            )
    rows = _under_header(table, header)
    _check_quotes(rows, header, separator)
    return rows


def _check_quotes(rows: list[Row], header: _Header, separator: str) -> None:
    """A lone opening quote swallows whole rows up to the next quote, and no parser can tell.

    Its sign is a known label inside a text, just where the label's column would be.
    """
    labels = {label.strip() for _, _, label in rows} - {""}
    after = header.label > header.text
    line, column = (0, header.label - header.text) if after else (1, header.label)
    for number, text, _ in rows:
        if "\n" in text:
            cells = text.split("\n")[line].split(separator)
            if len(cells) > max(column, 1) and cells[column].strip() in labels:
                raise ValueError(f"a quote in row {number} is left open, and swallows other rows.")


def _workbook_rows(content: bytes, wanted: _Wanted, sheet: str | None) -> list[Row]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
            sheets = pd.read_excel(
                io.BytesIO(content),
                None,
                header=None,
                dtype=str,
                na_filter=False,
                engine="openpyxl",
            )
    except Exception as error:  # openpyxl has no one class for a damaged file
        raise ValueError(f"it is not an xlsx workbook, or is damaged ({error}).") from error
    if sheet is not None and sheet not in sheets:
        raise ValueError(f"it has no sheet {sheet!r}, only {list(sheets)}.")
    tables = {name: t.fillna("") for name, t in sheets.items() if sheet in (None, name)}
    headers = {name: h for name, t in tables.items() if (h := wanted.header(t.to_numpy()))}
    if not headers:
        starts = (cell for table in tables.values() for cell in table.head(1).to_numpy().flat)
        raise wanted.missing(", ".join(starts))
    if len(headers) > 1:
        raise ValueError(f"the sheets {list(headers)} all hold messages. Choose with --sheet.")
    [(name, header)] = headers.items()
    return _under_header(tables[name].iloc[header.row :], header)


def _under_header(table: pd.DataFrame, header: _Header) -> list[Row]:
    """The rows of a table that starts with its header. Files joined end to end repeat it."""
    cells = table.iloc[:, [header.text, header.label]].itertuples(index=False)
    names = [_name(header.cells[n]) for n in (header.text, header.label)]
    return [
        (number, text, label)
        for number, (text, label) in enumerate(cells, header.row + 1)
        if _name(label) != names[1] or _name(text) != names[0]
    ]


def _json_rows(content: str, wanted: _Wanted) -> Iterator[Row]:
    named = False
    for number, line in enumerate(io.StringIO(content, newline=None), 1):
        if not line.strip():
            continue
        try:  # numbers stay as written, where pandas would turn the label 7 into 7.0
            record = json.loads(line, parse_int=str, parse_float=str, parse_constant=lambda _: None)
        except ValueError:
            record = None
        if not isinstance(record, dict):
            raise ValueError(f"line {number} is not one JSON object, as JSON Lines needs.")
        values, columns = list(record.values()), wanted.columns(list(record))
        named |= None not in columns
        text, label = (_json_cell(None if n is None else values[n], number) for n in columns)
        yield number, text, label
    if not named:
        raise wanted.missing(content.strip().partition("\n")[0])


def _json_cell(value: Any, number: int) -> str:
    if isinstance(value, list | dict):
        raise ValueError(f"line {number} has a list or an object where one text or label belongs.")
    return json.dumps(value) if isinstance(value, bool) else value or ""


def _examples(rows: Iterable[Row], encoding: str | None) -> Examples:
    examples = Examples([], [], [], [], encoding)
    for number, *cells in rows:
        text, label = map(_clean, cells)
        check_text(text, f"the text in row {number}")
        check_text(label, f"the label in row {number}")
        if text and label:
            examples.texts.append(text)
            examples.labels.append(label)
        elif text or label:
            (examples.without_label if text else examples.without_text).append(number)
    if not examples.texts:
        raise ValueError("no row has both a text and a label.")
    return examples


def _clean(cell: str) -> str:
    visible = _INVISIBLE.sub("", cell)
    return unicodedata.normalize("NFC", " ".join(visible.split()))


def _name(cell: str) -> str:
    return _clean(cell).casefold()
