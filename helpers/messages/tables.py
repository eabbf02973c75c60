"""The messages and labels in a user's file (notebook 13)."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from helpers.messages import cells
from helpers.messages.cells import ENCODINGS as ENCODINGS
from helpers.messages.cells import HEAD as HEAD
from helpers.messages.cells import SEPARATORS as SEPARATORS
from helpers.messages.limits import MAX_FILE_BYTES, check_text

TEXT_NAMES, LABEL_NAMES = ("text", "message", "utterance"), ("label", "intent", "category")
OTHER_NAMES = {"text": ("query", "sentence"), "label": ("class",)}  # if none of those is there
_INVISIBLE = re.compile("[\0\ufeff\u200b]|_x000D_")  # the last is how xlsx writes a CR
_SHEET_ERROR = re.compile(
    r"#(N/[AD]|NV|NAME\?|NOM\?|¿NOMBRE\?|(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|FIELD|BLOCKED|ERROR"
    r"|WERT|BEZUG|ZAHL|VALEUR|¡?VALOR|¡REF)!)|Err:5\d\d"
)

Row = tuple[int, str, str]  # its number in the file, text, label


@dataclass(frozen=True)
class Examples:
    """The usable rows of a file, and the numbers of those that lack a text or a label."""

    texts: list[str]
    labels: list[str]
    without_text: list[int]
    without_label: list[int]
    encoding: str | None  # None for a workbook
    warnings: list[str] = field(default_factory=list)


@dataclass
class Table:
    """A file's header, and the rows under it by their number. `read_table` makes it."""

    names: dict[str, list[tuple[str, ...]]]  # what each wanted column may be called, best first
    header: list[Any] = field(default_factory=list)
    rows: dict[int, list[Any]] = field(default_factory=dict)
    encoding: str | None = None
    separator: str | None = None
    warnings: list[str] = field(default_factory=list)
    columns: dict[str, list[str]] = field(default_factory=dict)  # "text" and "label", cleaned

    def _keep(self, number: int, row: list[Any], wanted: dict[str, Any]) -> None:
        self.rows[number] = row
        for kind in self.names:
            if isinstance(cell := wanted.get(kind), list | dict):
                raise ValueError(f"line {number} has a list or an object where one {kind} belongs.")
            check_text(cell := _clean(cell), f"the {kind} in row {number}")
            self.columns[kind].append("" if _SHEET_ERROR.fullmatch(cell) else cell)

    def _places(self, row: list[Any], every: bool = True) -> dict[str, int]:
        """Where each wanted column stands. With `every`, only if `row` names them all."""
        names, found = [_name(cell) for cell in row], {}
        for kind, choices in self.names.items():
            places = ([n for n, name in enumerate(names) if name in some] for some in choices)
            if best := next(filter(None, places), None):
                found[kind] = best
            elif every:
                return {}
        for kind, (first, *others) in found.items():
            if others:
                raise ValueError(
                    f"the {kind} could be in {row[first]!r} or {row[others[0]]!r}. "
                    f"Rename one, or choose with --{kind}-column."
                )
        return {kind: place for kind, [place] in found.items()}

    def _header_in(self, rows: cells.Rows, at: int | None) -> int | None:
        if at == 0:
            return 0 if any(rows) else None
        named = (n for n, row in enumerate(rows, 1) if at in (None, n) and self._places(row))
        return next(named, None)

    def _fill(self, rows: cells.Rows, at: int | None) -> None:
        start, top = next(filter(any, rows), []), self._header_in(rows, at)
        self.header = rows[top - 1] if top else [str(n + 1) for n in range(len(start))]
        if top is None or not (places := self._places(self.header)):
            raise self._unnamed(start, at)
        width = len(self.header)
        named = max(n + 1 for n, name in enumerate(self.header) if _name(name))
        while rows and not any(map(_clean, rows[-1])):
            rows.pop()
        for number, row in enumerate(rows[top:], top + 1):
            if len(row) > width and any(map(_clean, row[named:])):
                raise ValueError(
                    f"row {number} has more cells than the header has names. "
                    f"A text that holds {self.separator!r} needs double quotes around it."
                )
            row = row[:width] + [""] * (width - len(row))
            # Files that were joined end to end repeat their header.
            repeat = top and all(_name(row[n]) == _name(self.header[n]) for n in places.values())
            self._keep(number, row, {} if repeat else {kind: row[n] for kind, n in places.items()})

    def _unnamed(self, start: list[Any], at: int | None = None) -> ValueError:
        wanted = (f"a {k} column ({'/'.join(sum(some, ()))})" for k, some in self.names.items())
        options = " and ".join(f"--{kind}-column" for kind in self.names)
        return ValueError(
            f"{f'row {at} does not name' if at else 'no row names'} {' and '.join(wanted)}. "
            f"The file starts with {', '.join(map(str, start))[:80]!r}. Name the columns with "
            f"{options}, or use --no-header if it has no header."
        )

    def _from_workbook(self, content: bytes, at: int | None, sheet: str | None) -> None:
        sheets = cells.workbook(content)
        if sheet is not None and sheet not in sheets:
            raise ValueError(f"it has no sheet {sheet!r}, only {list(sheets)}.")
        names = [sheet] if sheet is not None else list(sheets)
        fitting = [name for name in names if self._header_in(sheets[name], at) is not None]
        if fitting[1:]:
            raise ValueError(f"the sheets {fitting} all hold messages. Choose with --sheet.")
        self._fill(sheets[(fitting or names)[0]], at)

    def _from_json(self, text: str) -> None:
        records = cells.json_records(text)
        self.header = list({key: 0 for record in records.values() for key in record})
        found: set[str] = set()
        for number, record in records.items():
            values = [str(v).lower() if isinstance(v, bool) else v for v in record.values()]
            found.update(places := self._places(list(record), every=False))
            row = [record.get(key) for key in self.header]
            self._keep(number, row, {kind: values[n] for kind, n in places.items()})
        if found != set(self.names):
            raise self._unnamed(self.header)

    def _from_delimited(self, text: str, at: int | None) -> None:
        is_header = None if at == 0 else lambda row: bool(self._places(row))
        self.separator = sign = cells.separator_of(text, is_header)
        parsed = dict(enumerate(cells.delimited(text, sign), 1))
        rows = [row for row, _ in parsed.values()]
        top = self._header_in(rows, at) or 0
        long = {n: lines for n, (_, lines) in parsed.items() if lines[1:] and n > top}
        for number, lines in long.items():
            if not cells.quotes_close(lines, sign):
                raise ValueError(f"a quote in row {number} is left open, or is not doubled.")
        self._fill(rows, at)
        columns = list(self._places(self.header).values())
        width = max(columns) + 1 if columns[1:] else max(len(self.header), 2)
        for number, lines in long.items():
            if cells.look_like_rows(lines, sign, columns, width):
                # Two stray quotes make a valid cell. Two lines with a comma may well be one text.
                if lines[2:] or sign == "\t":
                    raise ValueError(f"a quote in row {number} is left open, and swallows rows.")
                self.warnings.append(f"Row {number} has two lines. Is a quote left open there?")


def read_table(
    path: str | Path,
    columns: dict[str, str | None],
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a file with a "text" column, and perhaps a "label". `columns` may give their names."""
    path = Path(path).expanduser()
    content, kind, table = _content(path), path.suffix.lower(), Table({})
    given = [_name(name) for name in columns.values() if name]
    for number, (column, name) in enumerate(columns.items(), 1):
        usual = [TEXT_NAMES if column == "text" else LABEL_NAMES, OTHER_NAMES[column]]
        usual = [("1", "2")[number - 1 :][:1], ("1", "2")] if header_row == 0 else usual
        free = [tuple(name for name in some if name not in given) for some in usual]
        table.names[column], table.columns[column] = [(_name(name),)] if name else free, []
    try:
        if len(set(given)) < len(given):
            raise ValueError("the text and the label cannot be the same column.")
        if kind in (".xlsx", ".xlsm"):
            table._from_workbook(content, header_row, sheet)
        else:
            text, table.encoding = cells.decoded(content, encoding)
            if table.encoding == "cp1252" and not encoding:
                table.warnings.append(_guessed(text))
            if kind in (".jsonl", ".ndjson", ".json"):
                table._from_json(text)
            else:
                table._from_delimited(text, header_row)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    return table


def read_examples(
    path: str | Path,
    text_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
) -> Examples:
    """Read labelled messages. Rows count from 1, and `header_row=0` means that there is none."""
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
        raise ValueError(f"{path}: no row has both a text and a label.")
    return examples


def _content(path: Path) -> bytes:
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".zip", ".gz"):
        raise ValueError(f"{path}: save it as CSV, TSV, JSON or xlsx first.")
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB.")
    if not content.strip():
        raise ValueError(f"{path} is empty.")
    return content


def _guessed(text: str) -> str:
    words = dict.fromkeys(word[:30] for word in re.split(r"[\s,;|]", text) if not word.isascii())
    return (
        f"The file is not UTF-8, and was read as Windows-1252: {', '.join(list(words)[:6])}. "
        "If these words look wrong, name its --encoding, such as cp1250."
    )


def _clean(cell: Any) -> str:
    visible = _INVISIBLE.sub("", "" if cell is None else str(cell))
    return unicodedata.normalize("NFC", " ".join(visible.split()))


def _name(cell: Any) -> str:
    return _clean(cell).casefold()
