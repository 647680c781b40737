"""One table of the log on the disk: adding whole rows, and reading back exactly what was written."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from experiment.tasks.base import Row
from protocols.columns import TRIGGER_COLUMNS, Column, trial_columns
from protocols.errors import UserError
from protocols.layout import SessionPaths

Values = Sequence[Any]


def whole_lines(path: Path, header: bytes) -> bytes:
    """A table of ours up to its last line end."""
    content = path.read_bytes()
    if not content.startswith(header):
        raise UserError(
            f"{path} was saved again by another program, so it cannot be added to. Restore it from a backup."
        )
    return content[: content.rindex(b"\n") + 1]


class Table:
    """A TSV file that only ever grows by whole rows."""

    def __init__(self, path: Path, columns: Sequence[Column]) -> None:
        self.path, self.columns = path, columns
        self.header = ("\t".join(column.name for column in columns) + "\n").encode()
        self.size = len(self.header)
        self._formats = [f"%.{column.decimals}f" if column.kind is float else "%s" for column in columns]

    def encode(self, rows: Iterable[Values]) -> bytes:
        formats = self._formats
        return "".join(
            "\t".join(["n/a" if value is None else form % value for form, value in zip(formats, row, strict=True)])
            + "\n"
            for row in rows
        ).encode()

    def reopen(self) -> None:
        """Go on with a table that is there, without a last line that a crash cut short."""
        if not self.path.exists():  # a crash came while the log was being made
            self.path.write_bytes(self.header)
        self.size = len(whole_lines(self.path, self.header))
        os.truncate(self.path, self.size)

    def append(self, content: bytes, durable: bool) -> None:
        # Opened each time, so that a drive which was unplugged and put back still works.
        with self.path.open("r+b", buffering=0) as file:
            file.seek(self.size)
            try:
                rest = memoryview(content)
                while rest:
                    rest = rest[file.write(rest) :]
                if durable:
                    os.fsync(file.fileno())
            except OSError:
                file.truncate(self.size)
                raise
        self.size += len(content)


def read_rows(path: Path, columns: Sequence[Column], starting: str = "") -> list[Row]:
    """The whole rows that begin with `starting`, as the values that were written."""
    lines = whole_lines(path, Table(path, columns).header).decode(errors="replace").split("\n")[1:-1]
    try:
        return [
            {c.name: None if cell == "n/a" else c.kind(cell) for c, cell in zip(columns, line.split("\t"), strict=True)}
            for line in lines
            if line.startswith(starting)
        ]
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}). Restore it from a backup.") from None


def read_progress(paths: SessionPaths, balls: int) -> tuple[list[Row], float]:
    """The finished trials, and a time on the session clock after which nothing was logged."""
    rows = read_rows(paths.events, trial_columns(balls))
    if [row["trial"] for row in rows] != list(range(1, len(rows) + 1)):
        raise UserError(
            f"Rows of {paths.events} were moved or removed, so it cannot be resumed. Restore it from a backup."
        )
    times_s = [row["onset"] + row["duration"] for row in rows]
    if paths.source("triggers.tsv").exists():  # a session that ends in good order ends with a trigger
        times_s += [row["event_s"] for row in read_rows(paths.source("triggers.tsv"), TRIGGER_COLUMNS)]
    return rows, max(times_s, default=0)
