"""Reading of users' CSV and JSON tables, and writing of CSV for spreadsheets."""

import csv
import io
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.paths import to_nfc
from avdialog.base.readers import read_nonempty_text, read_records
from avdialog.base.writers import atomic_file

_DELIMITERS = ",;\t|"
#: The header must be among this many first rows that are not blank.
_HEADER_WITHIN = 20
_SEP = re.compile(r'"?sep=(.)"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
#: Notepad adds `.txt` to a name.
JSON_NAME = re.compile(r"\.(json|jsonl|ndjson)(\.txt)?$", re.IGNORECASE)
#: The csv module accepts these, and "sad" with one after it would be a label of its own.
_CONTROL = re.compile("[\0\x1a]")
#: A cell that starts with apostrophes matches too, so that escaping can be undone.
_FORMULA = re.compile(r"['\s]*[=+\-@＝＋－＠\t\r]|\s*'['\s]*\n")
_NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]+)?")
#: A spreadsheet may split a header at these, which the csv module does not quote.
_OTHER_DELIMITER = re.compile("[;\t\r]")
_FORCED_TEXT = re.compile(r'="([^"]*)"')
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_SCIENTIFIC = re.compile(r"(\d)(?:[.,](\d+))?E\+(\d\d)")
_WHOLE = re.compile(r"(\d+)(?:[.,]0+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class TableRow(Mapping[str, str]):
    """Stripped text by folded column name. `where` is its file and row, for messages."""

    def __init__(
        self, cells: Mapping[str, str], where: str, decimal_comma: bool = False, csv_row: int = 0
    ) -> None:
        self._cells, self.where, self._decimal_comma = cells, where, decimal_comma
        #: Its number in a CSV file, as a spreadsheet shows it.
        self.csv_row = csv_row

    def __getitem__(self, column: str) -> str:
        return self._cells[normalise_name(column)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)

    def __repr__(self) -> str:
        return f"TableRow({self._cells!r}, {self.where!r})"

    def filled(self, column: str) -> str:
        """Return the cell, which may not be empty."""
        if text := self.get(column):
            return text
        raise InputError(f'{self.where}: "{column}" is empty.', "fill it in, or remove the row.")

    def name(self, column: str) -> str:
        """Return the cell as an id, in which `3`, `3.0` and `３` are equal. It may not be empty."""
        text = self.filled(column)
        if scientific := _SCIENTIFIC.fullmatch(text):
            first, rest, power = scientific.groups("")
            if len(rest) == int(power):
                return first + rest
            raise InputError(
                f'{self.where}: "{column}" is {text[:80]}, as a spreadsheet rounds a long id.',
                "format the column as text, and enter the ids again.",
            )
        return _narrow(whole[1]) if (whole := _WHOLE.fullmatch(text)) else text

    def number(self, column: str) -> float:
        text = self.filled(column)
        try:
            return read_number(text, column, decimal_comma=self._decimal_comma)
        except InputError as error:
            raise error.at(self.where) from None


def read_number(text: str, name: str, *, decimal_comma: bool = False) -> float:
    """Parse a finite number, written with a decimal point or a decimal comma."""
    text = _narrow(text).replace("−", "-")
    stated = f'"{name}" is "{text[:80]}"'
    if _THOUSANDS.fullmatch(text) and not decimal_comma:
        both = f"{text.replace(',', '')} or {text.replace(',', '.')}"
        raise InputError(f"{stated}, which can be read in two ways.", f"write {both}.")
    if _NUMBER.fullmatch(text) and math.isfinite(value := float(text.replace(",", "."))):
        return value
    raise InputError(f"{stated}, not a number.", "write one such as 4 or 3.5, with no unit.")


@lru_cache(maxsize=1024)
def normalise_name(name: str) -> str:
    """Fold the case, width and separators of a column's name.

    >>> normalise_name(" Listener  Percent ")
    'listener_percent'
    """
    return "_".join(re.findall(r"[^\s_\-\ufeff\u200b]+", _narrow(name).casefold()))


def read_table(
    path: Path, required: Sequence[str], *, likely: Sequence[str] = ()
) -> list[TableRow]:
    """Read a table that has the `required` columns: JSON if the file is named so, else CSV.

    Those and the `likely` ones tell a CSV file's header from a title above it.
    """
    if JSON_NAME.search(path.name):
        numbered = enumerate(read_records(path), 1)
        return [json_row(record, required, f"{path}, row {n}") for n, record in numbered]
    needed, others = ([*map(normalise_name, names)] for names in (required, likely))
    return _csv_rows(path, read_nonempty_text(path), needed, others)


def json_row(record: Any, required: Sequence[str], where: str) -> TableRow:
    """Convert a JSON object to a row. A value that is not text is kept as its JSON."""
    if not isinstance(record, dict):
        example = json.dumps(dict.fromkeys(required, "..."))
        raise InputError(f"{where}: it is not an object.", f"write it as {example}.")
    names = list(map(normalise_name, record))
    _check_columns(names, list(map(normalise_name, required)), where)
    return TableRow(dict(zip(names, map(_json_cell, record.values()), strict=True)), where)


def escape_cell(cell: str) -> str:
    """Escape a cell that a spreadsheet would take for a formula. `read_table` undoes it.

    >>> escape_cell("=1+1"), escape_cell("-1+1"), escape_cell("-1.5"), escape_cell("fine")
    ("'=1+1", "'-1+1", '-1.5', 'fine')
    """
    return f"'{cell}" if _FORMULA.match(cell) and not _NEGATIVE.fullmatch(cell) else cell


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Replace `path` by a CSV file. Numbers stay numbers, and None is an empty cell."""
    # Without the byte order mark, Excel reads Chinese as Latin-1.
    options = {"encoding": "utf-8-sig", "errors": "backslashreplace", "newline": ""}
    with atomic_file(path, "w", **options) as file:
        # Quoting all text keeps it in one cell where a spreadsheet splits at semicolons too.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        is_plain = not any(map(_OTHER_DELIMITER.search, columns))
        header = csv.writer(file, lineterminator="\n") if is_plain else writer
        header.writerow(map(_written_cell, columns))
        writer.writerows([_written_cell(row.get(column)) for column in columns] for row in rows)


def _written_cell(value: object) -> str | float | None:
    if value is None or isinstance(value, int | float):
        return value
    # pandas would end the cell at a NUL.
    return escape_cell(_CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", str(value)))


def _narrow(word: str) -> str:
    """Replace the full-width forms of a Chinese keyboard."""
    return word if len(word) > 200 else unicodedata.normalize("NFKC", word)


def _cell(text: str) -> str:
    text = to_nfc(text.lstrip())
    if forced := _FORCED_TEXT.fullmatch(text.rstrip()):
        return forced[1].strip()
    escaped = text.startswith("'") and _FORMULA.match(text)
    return (text[1:] if escaped else text).strip()


def _records(text: str, delimiter: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the number that a spreadsheet shows for it."""
    lines = io.StringIO(text, newline=None)
    return enumerate(
        csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    )


def _header(
    path: Path, text: str, required: list[str], likely: list[str]
) -> tuple[str, int, list[str]]:
    """Find the row most like a header. Return the delimiter, its row number and its names."""
    stated = _SEP.match(text)
    best: tuple[tuple[int, int, int], str, int, list[str]] | None = None
    delimiters = stated[1] if stated else _DELIMITERS
    for delimiter in delimiters:
        records = islice(_records(text[: 2**17], delimiter, strict=False), bool(stated), None)
        filled = ((n, cells) for n, cells in records if "".join(cells).strip())
        for number, cells in islice(filled, _HEADER_WITHIN):
            names = [normalise_name(_cell(cell)[:200]) for cell in cells]
            matches = sum(name in names for name in {*required, *likely})
            # A title fills one cell. Of rows that fill more, the first is the header.
            wide = len(list(filter(None, names))) > 1
            rank = matches, wide, -number
            if best is None or rank > best[0] or (rank == best[0] and len(names) > len(best[3])):
                best = rank, delimiter, number, names
    if best is None:
        raise InputError(f"{path} has no header.", f"begin it with the row {','.join(required)}.")
    _check_columns(best[3], required, f"{path}, row {best[2]}")
    return best[1:]


def _csv_rows(path: Path, text: str, required: list[str], likely: list[str]) -> list[TableRow]:
    rows, number = [], 0
    try:
        delimiter, start, names = _header(path, text, required, likely)
        for number, record in _records(text, delimiter, strict=True):
            cells, where = [_cell(cell) for cell in record], f"{path}, row {number}"
            if any(map(_CONTROL.search, cells)):
                raise InputError(
                    f"{where}: a cell has a control character.", "remove it, and save as UTF-8."
                )
            # Files that were joined repeat their header.
            if number <= start or not any(cells) or _repeats(cells, names):
                continue
            if any(cells[len(names) :]):
                raise InputError(
                    f"{where}: it has {len(cells)} cells, and the header has {len(names)}.",
                    f"put quotes around any cell that holds {json.dumps(delimiter)}.",
                )
            cells += [""] * (len(names) - len(cells))
            named = {name: cell for name, cell in zip(names, cells, strict=False) if name}
            rows.append(TableRow(named, where, decimal_comma=delimiter == ";", csv_row=number))
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1}: not valid CSV ({error}).",
            'close every quote, and write a quote inside a quoted cell as "".',
        ) from error
    return rows


def _repeats(cells: list[str], names: list[str]) -> bool:
    return len(cells) == len(names) > 1 and all(
        normalise_name(cell) == name for cell, name in zip(cells, names, strict=True)
    )


def _json_cell(value: Any) -> str:
    if isinstance(value, str):
        return to_nfc(value.strip())
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _check_columns(names: list[str], required: list[str], where: str) -> None:
    if missing := [name for name in required if name not in names]:
        columns = ", ".join(filter(None, names))[:200]
        raise InputError(
            f'{where}: there is no column "{missing[0]}"; the columns are: {columns}.',
            f"give it the columns {', '.join(required)}.",
        )
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise InputError(f'{where}: two columns are named "{name}".', "rename or remove one.")
        seen.add(name)
