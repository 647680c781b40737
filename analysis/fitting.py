"""Fitting whichever tasks a set of trials holds, and keeping track of what a folder's fits are of."""

import hashlib
import json
import re
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

import analysis.looming
import analysis.timing
from analysis.jobs import Jobs
from analysis.loading import is_simulated
from analysis.results import Results
from protocols.errors import DataWarning, TooFewTrials

_RECORD = "fit.json"


def fit_all(
    trials: pd.DataFrame, looming_options: Mapping[str, Any], non_decision: bool, seed: int, jobs: Jobs
) -> Results:
    """A task with too few trials is left out with a note, unless no task can be fitted."""
    is_looming = trials["task"] == "looming"
    analyses: list[Callable[[], Results]] = []
    if is_looming.any():
        analyses.append(lambda: analysis.looming.fit(trials, **looming_options, seed=seed, jobs=jobs))
    if not is_looming.all():
        analyses.append(lambda: analysis.timing.fit(trials, non_decision=non_decision, seed=seed, jobs=jobs))
    results, refusals = Results(is_simulated(trials)), []
    for run in analyses:
        try:
            part = run()
        except TooFewTrials as refusal:
            refusals.append(str(refusal))
        else:
            results.tables |= part.tables
            results.figures |= part.figures
            results.notes += part.notes
    if not results.tables:
        raise TooFewTrials(" ".join(refusals))
    for note in refusals:
        warnings.warn(note, DataWarning, stacklevel=2)
    results.notes += refusals
    return results


@dataclass(frozen=True)
class SavedFit:
    files: list[Path]
    notes: list[str]


def save_fit(results: Results, trials: pd.DataFrame, folder: Path) -> SavedFit:
    """Save the results in place of any earlier fit's, with a record of which trials they are of."""
    record = folder / _RECORD
    for file in _listed(folder, _read_record(folder)):
        file.unlink(missing_ok=True)  # or a table from other data or another method could pass for one of these
    record.unlink(missing_ok=True)
    results.save(folder)
    names = [f"{name}.tsv" for name in results.tables] + [
        f"{n}.{kind}" for n in results.figures for kind in ("svg", "png")
    ]
    content = {
        "version": version("collision-lab"),
        "trials_sha256": _fingerprint(trials),
        "files": names,
        "notes": results.notes,
    }
    record.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
    return SavedFit(_listed(folder, content), results.notes)


def saved_fit(folder: Path, trials: pd.DataFrame) -> SavedFit | None:
    """What a folder holds, if it is a whole fit of these very trials."""
    record = _read_record(folder)
    files = _listed(folder, record)
    if record.get("trials_sha256") == _fingerprint(trials) and all(file.exists() for file in files):
        return SavedFit(files, record.get("notes", []))
    return None


def _read_record(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / _RECORD).read_bytes()))
    return {}


def _listed(folder: Path, record: Mapping[str, Any]) -> list[Path]:
    return [
        folder / name
        for name in record.get("files", ())
        if re.fullmatch(r"(looming|timing|two_ball)_\w+\.(tsv|svg|png)", name)
    ]


def _fingerprint(trials: pd.DataFrame) -> str:
    rows = pd.util.hash_pandas_object(
        trials.drop(columns=["file", "finished"], errors="ignore").sort_index(axis=1), index=False
    )
    return hashlib.sha256(rows.sort_values().to_numpy().tobytes()).hexdigest()
