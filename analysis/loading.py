"""Finding trial tables and joining them into one."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from analysis import original_study, plain_tables, plausibility
from analysis.logs import Columns, read_log
from analysis.tables import SUFFIXES, Table, read_table
from protocols.errors import DataWarning, UserError
from protocols.layout import SessionPaths

SESSION = ["participant", "session", "task"]
_NOT_SEARCHED = {"sourcedata", "derivatives", "__MACOSX", "eeg", "meg", "func"}  # other events.tsv files lie there
_WHOLE_NUMBERS = ("block", "trial", "condition", "dropped_frames", "lost_triggers")

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def load_sessions(path: Paths, allow_mixed: bool = False) -> pd.DataFrame:
    """Every trial in a folder, a file, or a list of them, with `participant`, `session`, `task` and `source`.

    Reads logs, the original looming study's files, and plain tables of time-to-contact estimates. A session that
    is given twice counts once. Anything odd that does not stop the load is raised as a DataWarning, and listed in
    `attrs["notes"]`. People's and simulated data are refused together, unless `allow_mixed` is set; then the
    simulated IDs get the prefix `simulated-`.
    """
    paths = as_paths(path)
    notes: list[str] = []
    files = {file.resolve(): file for each in paths for file in _find(each)}.values()
    trials = _joined([_read(table, notes) for file in files for table in _tables(file)])
    if trials.empty:
        raise UserError(f"No trial was finished in {', '.join(map(str, paths))}.")
    simulated = trials["source"] != "human"
    if simulated.any() and not simulated.all():
        if not allow_mixed:
            raise UserError(
                f"{trials['file'][simulated].iloc[0]} is simulated, but {trials['file'][~simulated].iloc[0]} is a "
                "person's. Load them apart."
            )
        trials.loc[simulated, "participant"] = "simulated-" + trials["participant"][simulated]
    trials = _without_copies(trials, notes)
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=2)
    trials.attrs["notes"] = notes
    return trials


def as_paths(path: Paths) -> list[Path]:
    paths = [Path(path)] if isinstance(path, str | os.PathLike) else [Path(each) for each in path]
    if not paths:
        raise UserError("No data were named. Give a data folder or a file.")
    return paths


def is_simulated(trials: pd.DataFrame) -> bool:
    return "source" in trials and bool((trials["source"] != "human").any())


def main_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Without demonstration and practice."""
    return trials[trials["phase"] == "main"] if "phase" in trials else trials


def _find(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise UserError(f"There is no file or folder {path}.")
    tables = sorted(_tables_under(path))
    known = [file for file in tables if SessionPaths.of(file) or re.match(r"(?i)responses_", file.name)]
    if found := known or [file for file in tables if file.parent == path]:
        return found
    raise UserError(f"{path} holds no logs (sub-*_events.tsv), Responses_*.csv files or other tables.")


def _tables_under(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _NOT_SEARCHED and not name.startswith(".")]
        for name in names:
            if name.lower().endswith(SUFFIXES) and not name.startswith((".", "~$")):
                yield Path(parent, name)


def _tables(file: Path) -> list[Table]:
    table = read_table(file, ("trial_type", plain_tables.TELLTALE, original_study.TELLTALE))
    # What load_sessions gives holds several tasks, and may come back to it.
    return table.split_by("task") if "task" in table and "trial_type" in table and len(table) else [table]


def _read(table: Table, notes: list[str]) -> Columns:
    file = table.path
    if original_study.TELLTALE in table:
        columns = original_study.read_original(table)
    elif plain_tables.TELLTALE in table and not all(
        name in table for name in ("trial_type", "dropped_frames", "source")
    ):
        columns = plain_tables.read_plain(table)
    else:
        table, columns = read_log(table, notes.append)
    plausibility.check(table, columns)
    columns["file"] = str(file)
    return {
        name: np.full(len(table), cells, object) if np.ndim(cells) == 0 else cells for name, cells in columns.items()
    }


def _joined(parts: list[Columns]) -> pd.DataFrame:
    names = dict.fromkeys(name for part in parts for name in part)
    trials = pd.DataFrame(
        {
            name: np.concatenate([part.get(name, np.full(len(part["file"]), np.nan)) for part in parts], dtype=kind)
            for name in names
            for kind in [float if all(np.asarray(p[name]).dtype == float for p in parts if name in p) else object]
        }
    )
    kinds = dict.fromkeys(_WHOLE_NUMBERS, "Int64") | {"finished": "boolean"}
    trials = trials.astype({name: kind for name, kind in kinds.items() if name in trials})
    return trials.astype({name: "int64" for name in _WHOLE_NUMBERS if name in trials and trials[name].notna().all()})


def _without_copies(trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    first_file = trials.groupby(SESSION, sort=False)["file"].transform("first")
    is_copy = trials["file"] != first_file
    compared = [name for name in trials if name.startswith(("response_t", "ideal_ttc", "distance_m", "wait_s"))]
    for (*session, file), copy in trials[is_copy].groupby([*SESSION, "file"], sort=False):
        first = trials[~is_copy & (trials[SESSION] == session).all(axis=1)]
        if len(first) != len(copy) or not np.allclose(first[compared], copy[compared], atol=1e-3, equal_nan=True):
            raise UserError(
                f"{first['file'].iloc[0]} and {file} both claim to be participant {session[0]}, session {session[1]}, "
                "but hold different trials. Leave one out, or give it another participant or session."
            )
        notes.append(f"{file} repeats {first['file'].iloc[0]} for participant {session[0]}, and counts once.")
    return trials[~is_copy].reset_index(drop=True)
