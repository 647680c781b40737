"""Reading our own logs."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from analysis.tables import Table
from protocols.columns import SOURCE, ball_column, count_balls, task_name, trial_columns
from protocols.layout import SessionPaths, read_sidecar
from protocols.text import read_text

Columns = dict[str, Any]  # arrays of equal length, or one value for all rows


def read_log(table: Table, note: Callable[[str], None]) -> tuple[Table, Columns]:
    """The whole rows of a log, or of a table that `load_sessions` gave, and their values."""
    path, sidecar = table.path, read_sidecar(table.path)
    checksum = sidecar.get("EventsSha256")
    if checksum and checksum != hashlib.sha256(path.read_bytes()).hexdigest():
        note(f"{path} differs from the checksum taken when its session ended: it was edited or saved again.")
    cut_short = len(table) and table.texts("source")[-1].lower() not in (SOURCE.levels or ())
    if cut_short and not read_text(path).endswith("\n"):
        note(f"{path}, row {table.lines[-1]} was cut short, as by a crash, and is left out.")
        table = table.without_last_row()

    paths = SessionPaths.of(table.first_path)
    balls = count_balls(table)
    while balls and len(table) and np.isnan(table.numbers(ball_column("ideal_ttc_s", balls))).all():
        balls -= 1  # a column that belongs to another task in the same table
    columns: Columns = {"participant": table.first_path.stem, "session": "01", "task": task_name(balls)}
    for name in ("participant", "session"):
        if paths or name in table:
            columns[name] = getattr(paths, name) if paths else table.texts(name)
    for column in trial_columns(balls):
        if column.kind is str:
            columns[column.name] = table.words(column.name, column.levels or ())
        else:
            columns[column.name] = table.numbers(column.name)
        if column.kind is int:
            wrong = (columns[column.name] % 1 > 0) | (np.abs(columns[column.name]) > 1e9)
            table.refuse(wrong, f"{column.name} must be a whole number.")
    order = np.argsort(columns["trial"], kind="stable")
    if paths:
        repeated = np.zeros(len(table), dtype=bool)
        repeated[order[1:]] = np.diff(columns["trial"][order]) == 0
        table.refuse(repeated, "this trial number is there twice. Remove the repeated row.")
    return table, columns | {"finished": sidecar.get("Finished")}
