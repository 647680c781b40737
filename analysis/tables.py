"""The one reader of tables, as programs write them and as Excel and R save them again."""

import csv
import io
import math
import re
import zipfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from protocols.errors import UserError
from protocols.text import read_text
from stimuli.arrays import Floats

MAX_BYTES = 100_000_000
MAX_ROWS = 500_000
MAX_COLUMNS = 500
MAX_CELLS = 15_000_000
SUFFIXES = (".tsv", ".csv", ".txt", ".xlsx")
_HEADER_WITHIN = 30  # lines
_MISSING = {"", "n/a", "na", "nan", "#n/a", "null", "none", "<na>"}
_COPY = re.compile(r"(?i)(?<=.)(?:(?: -)? (?:copy|kopie|copie|copia)(?: \d+)?| ?\(\d+\)| \(copy\))+$")
_GROUPED = re.compile(r"[+-]?\d{1,3}([,. \xa0\u202f'])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")


def _key(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name).casefold()


@dataclass(frozen=True)
class Table:
    """Cells as text, by column. Names match in any letter case, with or without spaces and underscores."""

    path: Path
    cells: Mapping[str, Sequence[str]]
    lines: list[int]
    names: list[str]  # as the header spells them

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: object) -> bool:
        return _key(str(name)) in self.cells

    @property
    def first_path(self) -> Path:
        """Without what a file manager or browser adds to the name of a copy. IDs are read from this."""
        return self.path.with_stem(_COPY.sub("", self.path.stem))

    def error(self, row: int, message: str) -> UserError:
        return UserError(f"{self.path}, row {self.lines[row]}: {message}")

    def refuse(self, wrong: NDArray[np.bool_], message: str) -> None:
        """Raise for the first row that is wrong, if there is one."""
        if wrong.any():
            raise self.error(int(wrong.argmax()), message)

    def without_last_row(self) -> "Table":
        return Table(self.path, {name: cells[:-1] for name, cells in self.cells.items()}, self.lines[:-1], self.names)

    def split_by(self, name: str) -> list["Table"]:
        """A table for each value of a column."""
        values, parts = self.texts(name), []
        for value in dict.fromkeys(values):
            rows = [i for i, each in enumerate(values) if each == value]
            cells = {key: [column[i] for i in rows] for key, column in self.cells.items()}
            parts.append(Table(self.path, cells, [self.lines[i] for i in rows], self.names))
        return parts

    def texts(self, name: str) -> list[str]:
        return [cell.strip() for cell in self._column(name)]

    def words(self, name: str, choices: Collection[str]) -> NDArray[np.object_]:
        """A column in which each cell must be one of `choices`."""
        cells, known = self._column(name), {_key(choice): choice for choice in choices}
        meanings = {cell: known.get(_key(cell)) for cell in dict.fromkeys(cells)}
        for cell, meaning in meanings.items():
            if meaning is None:
                raise self.error(cells.index(cell), f"{name} is {cell!r:.40}. It must be one of {', '.join(choices)}.")
        return np.array([meanings[cell] for cell in cells], dtype=object)

    def numbers(self, name: str, infinite: bool = False) -> Floats:
        """A column of numbers, with NaN where one is missing."""
        cells = self._column(name)
        meanings = {cell: _number(cell) for cell in dict.fromkeys(cells)}
        for cell, meaning in meanings.items():
            if meaning is None or (math.isinf(meaning) and not infinite):
                raise self.error(cells.index(cell), f"{name} is {cell!r:.40}. Give a plain number, or n/a for none.")
        return np.array([meanings[cell] for cell in cells], dtype=float)

    def _column(self, name: str) -> Sequence[str]:
        if name not in self:
            raise UserError(f"{self.path} has no column '{name}'. Add it, or use the file as it was first written.")
        return self.cells[_key(name)]


def _number(cell: str) -> float | None:
    try:
        return None if "_" in cell else float(cell)
    except ValueError:
        text = cell.strip().casefold().replace("−", "-")
    if text in _MISSING:
        return math.nan
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    try:
        # A lone comma is a decimal mark: nothing that we read runs into whole thousands.
        return float({"true": "1", "false": "0"}.get(text, text).replace(",", "."))
    except ValueError:
        return None


def read_table(path: Path, telltales: Collection[str] | None) -> Table:
    """Read a table whose header is the first row with two or more names, among them one of `telltales` if any."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES // 10**6} MB. Split it, with whole participants in each file.")
    wanted = {_key(name) for name in telltales or ()}
    if path.suffix.lower() == ".xlsx":
        readings = _sheets(path)
    else:
        text = read_text(path)
        _check_size(path, text.count("\n"), 1)
        readings = (
            csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True) for mark in "\t;,| "
        )
    for reading in readings:
        rows = enumerate(reading, 1)
        try:
            for _, header in islice(rows, _HEADER_WITHIN):
                keys = [_key(name) for name in header]
                if (wanted.intersection(keys) or not wanted) and sum(map(bool, keys)) > 1:
                    return _body(path, header, rows)
        except csv.Error as error:
            raise UserError(f"{path} is not a table ({error}). Check its quotes, or save it again as CSV.") from None
    raise UserError(
        f"{path} has no header with a column called {' or '.join(telltales or ['anything'])}. Check the column names."
    )


def _check_size(path: Path, rows: int, width: int) -> None:
    if rows > MAX_ROWS or rows * width > MAX_CELLS:
        limit = f"{MAX_ROWS} rows" if rows > MAX_ROWS else f"{MAX_CELLS} cells"
        raise UserError(f"{path} has over {limit}. Split it, with whole participants in each file.")


def _body(path: Path, names: list[str], numbered: Iterable[tuple[int, list[str]]]) -> Table:
    header = [_key(name) for name in names]
    while not header[-1]:
        header.pop()
    if len(header) > MAX_COLUMNS:
        raise UserError(f"{path} has over {MAX_COLUMNS} columns. Keep one trial to a row.")
    if repeated := [name for i, name in enumerate(header) if name and name in header[:i]]:
        raise UserError(f"{path} has two columns called '{repeated[0]}'. Remove or rename one.")
    rows, lines, width = [], [], len(header)
    for line, row in numbered:
        _check_size(path, line, max(width, len(row)))
        if "".join(row).strip():
            rows.append(row)
            lines.append(line)
    # R's write.table starts each row with its number, and gives that no name in the header.
    if rows and all(len(row) == width + 1 and row[0].isdigit() and row[-1] for row in rows):
        numbers = [int(row[0]) for row in rows]
        if len(rows) > 1 and numbers == sorted(set(numbers)):
            rows = [row[1:] for row in rows]
    for row, line in zip(rows, lines, strict=True):
        if len(row) != width:
            if any(row[width:]):
                raise UserError(
                    f"{path}, row {line}: {len(row)} cells under {width} names. If decimals are written with commas, "
                    "save the file with semicolons or tabs between cells."
                )
            row[:] = (row + [""] * width)[:width]
    columns = zip(*rows, strict=True) if rows else [()] * width
    return Table(path, dict(zip(header, columns, strict=True)), lines, names[:width])


def _sheets(path: Path) -> Iterable[Iterable[list[str]]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise UserError(f"{path} unpacks to over {MAX_BYTES // 10**6} MB. Save the trials as CSV.")
        workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise UserError(f"{path} is not an Excel workbook ({error}). Save it again as .xlsx or CSV.") from None
    for sheet in workbook:
        sheet.reset_dimensions()
        yield (["" if cell is None else str(cell) for cell in row] for row in sheet.iter_rows(values_only=True))
