"""The messages and labels in a user's file or table (notebook 13)."""

import os
import re
import unicodedata
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from pandas.api.types import is_list_like

from helpers.messages import cells
from helpers.messages.units import check_text

# What each column may be called. The second names count only if none of the first is there.
NAMES = {
    "text": [["text", "message", "utterance"], ["query", "sentence"]],
    "label": [["label", "intent", "category"], ["class"]],
}
JSON = (".jsonl", ".ndjson", ".json")
REFUSED = (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".gz")
MAX_WARNINGS = 5
_INVISIBLE = re.compile("[\0\ufeff\u200b]|_x000D_")  # the last is how xlsx writes a CR
_SHEET_ERROR = re.compile(
    r"#(N/[AD]|NV|NAME\?|NOM\?|¿NOMBRE\?|(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|FIELD|BLOCKED|ERROR"
    r"|WERT|BEZUG|ZAHL|VALEUR|¡?VALOR|¡REF)!)|Err:5\d\d"
)

Columns = dict[str, str | None]  # "text", and perhaps "label", with the name that the user gave
Names = dict[str, list[list[str]]]


@dataclass(frozen=True)
class Examples:
    """The usable rows of a file, and the numbers of those that lack a text or a label."""

    texts: list[str]
    labels: list[str]
    without_text: list[int]
    without_label: list[int]
    encoding: str | None  # only a text file has one
    warnings: list[str] = field(default_factory=list)


@dataclass
class Table:
    """A header, and the rows under it by their number. `read_table` makes it."""

    path: Path | None
    header: list = field(default_factory=list)
    rows: cells.Sheet = field(default_factory=dict)
    columns: dict[str, list[str]] = field(default_factory=dict)  # "text" and "label", cleaned
    warnings: list[str] = field(default_factory=list)
    encoding: str | None = None
    delimited: cells.Delimited | None = None


def read_examples(
    path: Any,
    text_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
) -> Examples:
    """Read labelled messages from a file, a DataFrame or a `datasets.Dataset`.

    Rows count from 1, and `header_row=0` means that there is none.
    """
    columns = {"text": text_column, "label": label_column}
    table = read_table(path, columns, encoding, header_row, sheet)
    examples = Examples([], [], [], [], table.encoding, table.warnings)
    for number, text, label in zip(table.rows, *table.columns.values(), strict=True):
        if text and label:
            examples.texts.append(text)
            examples.labels.append(label)
        elif text or label:
            (examples.without_label if text else examples.without_text).append(number)
    if not examples.texts:
        raise ValueError(f"{table.path or 'The table'}: no row has both a text and a label.")
    return examples


def read_table(
    path: Any,
    columns: Columns,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a table with a "text" column, and perhaps a "label". `columns` may give their names."""
    table = Table(Path(path).expanduser() if isinstance(path, str | os.PathLike) else None)
    kind = table.path.suffix.lower() if table.path else ""
    if not table.path or kind in (*JSON, ".parquet"):
        header_row = None  # their columns always have names
    try:
        names = _names(columns, header_row)
        if not table.path:
            sheets = {"": cells.in_memory(path)}
        elif kind == ".parquet":
            sheets = {"": cells.parquet(_content(table.path))}
        elif kind in (".xlsx", ".xlsm"):
            sheets = cells.workbook(_content(table.path))
        else:
            text, table.encoding = cells.decoded(_content(table.path), encoding)
            if not (encoding or table.encoding.startswith(("ascii", "utf"))):
                table.warnings.append(_guessed(text, table.encoding))
            is_header = partial(_places, names)
            if kind in JSON:
                sheets = cells.json_sheets(text, is_header)
            elif header_row == 0 and columns == {"text": None} and cells.is_list(text, kind):
                sheets = {"": cells.numbered([[line] for line in text.split("\n")])}
            else:
                table.delimited = cells.Delimited(text, None if header_row == 0 else is_header)
                sheets = {"": table.delimited.sheet}
        _fill(table, names, *_choose(sheets, names, header_row, sheet))
    except ValueError as error:
        raise ValueError(f"{table.path or 'The table'}: {error}") from error
    return table


def _content(path: Path) -> bytes:
    if path.suffix.lower() in REFUSED:
        raise ValueError("save it as CSV, TSV, JSON, parquet or xlsx first.")
    with path.open("rb") as file:
        content = file.read(cells.MAX_BYTES + 1)
    if len(content) > cells.MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {cells.MAX_BYTES // 10**6} MB.")
    if not content.strip():
        raise ValueError("it is empty.")
    return content


def _guessed(text: str, encoding: str) -> str:
    words = dict.fromkeys(word[:30] for word in re.split(r"[\s,;|]", text) if not word.isascii())
    return (
        f"The file is not UTF-8, and was read as {encoding}: {', '.join(list(words)[:6])}. "
        "If these words look wrong, name its --encoding."
    )


def _names(columns: Columns, header_row: int | None) -> Names:
    """What each wanted column may be called, the best names first."""
    given = [_name(name) for name in columns.values() if name]
    if len(set(given)) < len(given):
        raise ValueError("the text and the label cannot be the same column.")
    numbers = (number for number in "12" if number not in given)
    return {
        kind: [[_name(name or next(numbers))]]
        if name or header_row == 0
        else [[usual for usual in some if usual not in given] for some in NAMES[kind]]
        for kind, name in columns.items()
    }


def _places(names: Names, row: Any) -> dict[str, list[int]]:
    """Where each wanted column stands, if `row` is a header that names them all."""
    row, places = [_name(cell) for cell in row], {}
    for kind, choices in names.items():
        present = [some for some in choices if set(some) & set(row)]
        if not present:
            return {}
        places[kind] = [n for n, name in enumerate(row) if name in present[0]]
    return places


def _choose(
    sheets: dict[str, cells.Sheet], names: Names, header_row: int | None, sheet: str | None
) -> tuple[cells.Sheet, int]:
    """The one sheet that holds messages, and the number of its header."""
    if sheet is not None and "" not in sheets:
        if sheet not in sheets:
            raise ValueError(f"it has no sheet {sheet!r}, only {list(sheets)}.")
        sheets = {sheet: sheets[sheet]}
    tops, starts = {}, []
    for name, rows in sheets.items():
        starts.append(next(filter(any, rows.values()), []))
        if header_row == 0:
            rows[0] = [str(n + 1) for n in range(len(starts[-1]))]
        for number, row in rows.items():
            if header_row in (None, number) and _places(names, row):
                tops[name] = number
                break
    if len(tops) > 1:
        raise ValueError(f"its parts {list(tops)} all hold messages. Choose with --sheet.")
    if not tops:
        wanted = [f"a {kind} column ({'/'.join(sum(some, []))})" for kind, some in names.items()]
        where = f"row {header_row} does not name" if header_row else "no row names"
        raise ValueError(
            f"{where} {' and '.join(wanted)}. It starts with "
            f"{', '.join(map(str, starts[0]))[:80]!r}. Name the columns with --text-column or "
            "--label-column, or use --no-header if it has no header."
        )
    name, top = tops.popitem()
    return sheets[name], top


def _fill(table: Table, names: Names, sheet: cells.Sheet, top: int) -> None:
    table.header = header = sheet[top]
    table.rows = rows = {number: row for number, row in sheet.items() if number > top}
    places = _places(names, header)
    if table.delimited:
        doubts = list(table.delimited.check(top, rows, [some[0] for some in places.values()]))
        table.warnings += doubts[:MAX_WARNINGS]
    width = max(map(len, [header, *rows.values()]))
    cells.check_size(len(rows), width)
    for row in header, *rows.values():
        row += [""] * (width - len(row))
    table.columns = {kind: [] for kind in names}
    for number, row in rows.items():
        # Files that were joined end to end repeat their header, and perhaps in another order.
        one_word = top and any(row) and " " not in _clean(row[places["text"][0]])
        again = one_word and _places(names, row)
        # With one wanted column, a single cell that says "text" proves little.
        repeats = again and (len(names) > 1 or {*map(_name, header)} <= {*map(_name, row)})
        if repeats and again != places:
            raise ValueError(f"row {number} is another header, with its columns in another order.")
        for kind, column in table.columns.items():
            column.append("" if repeats else _cell(table, number, kind, places[kind]))


def _cell(table: Table, number: int, kind: str, places: list[int]) -> str:
    # One JSON object may say "text" and the next "message". Only a row with both is in doubt.
    row = table.rows[number]
    first, *others = [n for n in places if row[n] is not None] or places[:1]
    if others:
        raise ValueError(
            f"the {kind} could be in {table.header[first]!r} or {table.header[others[0]]!r}. "
            f"Rename one, or choose with --{kind}-column."
        )
    value = row[first]
    if is_list_like(value) or isinstance(value, bytes):
        raise ValueError(f"line {number} has a list or an object where one {kind} belongs.")
    if isinstance(value, bool) and table.encoding:
        value = str(value).lower()  # as it stands in JSON
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # pandas and some spreadsheets turn the label 7 into 7.0
    text = _clean(value)
    check_text(text, f"the {kind} in row {number}")
    return "" if _SHEET_ERROR.fullmatch(text) else text


def _clean(cell: Any) -> str:
    visible = _INVISIBLE.sub("", "" if cell is None else str(cell))
    return unicodedata.normalize("NFC", " ".join(visible.split()))


def _name(cell: Any) -> str:
    return _clean(cell).casefold()
