"""Putting the report together from a folder of results."""

import base64
import warnings
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from analysis.fitting import fit_all, save_fit, saved_fit
from analysis.jobs import Jobs
from analysis.loading import Paths, as_paths, is_simulated, load_sessions
from analysis.quality import LIMITS, quality_table
from analysis.report import captions, findings, methods
from analysis.results import Results, read_result
from analysis.terminal import cell_text
from protocols.errors import DataWarning, TooFewTrials, UserError

MAX_ROWS = 300  # of a table in the page; its TSV file has all

_SECTIONS = {
    "Looming detection": (("looming_",), findings.looming_beside_paper),
    "Time to contact": (("timing_", "two_ball_"), findings.timing_beside_paper),
    "EEG": (("eeg_",), findings.eeg_beside_paper),
}


def write_report(
    data: Paths,
    out: str | Path | None = None,
    fits: Path | None = None,
    eeg: Path | None = None,
    jobs: Jobs | None = None,
) -> Path:
    """Write `report.html`, and return its path.

    `out` is a folder or an .html file; by default, `derivatives/collision-lab` in the data folder. Fits are taken
    from the folder `fits`, or from the report's own, if they are of these very trials; otherwise they are made there.
    EEG results are taken from `eeg`, or from the report's folder.
    """
    paths = as_paths(data)
    top = paths[0] if paths[0].is_dir() else paths[0].parent
    page = Path(out) if out else default_folder(top)
    page = page if page.suffix.lower() in (".html", ".htm") else page / "report.html"
    folder = page.parent
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        trials = load_sessions(paths)
        saved = saved_fit(fits or folder, trials)
        if fits and not saved:
            raise UserError(
                f"{fits} holds no fits of these very trials. Run 'analyze-sessions fit' again, or leave out --fits."
            )
        try:
            saved = saved or save_fit(fit_all(trials, {}, False, 0, jobs or Jobs()), trials, folder)
        except TooFewTrials as refusal:
            warnings.warn(str(refusal), DataWarning, stacklevel=1)
    notes = list(dict.fromkeys([str(each.message) for each in caught] + (saved.notes if saved else [])))
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=2)

    files = (saved.files if saved else []) + _eeg_files(eeg, folder, trials)
    tables = {file.stem: read_result(file) for file in files if file.suffix == ".tsv" and _is_used(file.stem)}
    tables["quality"] = quality_table(trials)
    Results(is_simulated(trials), {"quality": tables["quality"]}).save(folder)
    environment = jinja2.Environment(loader=jinja2.PackageLoader("analysis.report", "."), autoescape=True)
    page.write_text(
        environment.get_template("report.html.j2").render(
            title=top.resolve().name,
            date=date.today().isoformat(),
            simulated=is_simulated(trials),
            findings=list(findings.sentences(tables)),
            notes=notes,
            quality=_quality(tables["quality"]),
            sections=[section for name in _SECTIONS if (section := _section(name, files, tables))],
            methods=list(methods.paragraphs(trials, tables)),
        ),
        encoding="utf-8",
    )
    return page


def default_folder(data: Path) -> Path:
    """Under the dataset's `derivatives`, with a folder of its own for a part of the dataset."""
    data = data.resolve()
    root = next(
        (folder for folder in (data, *data.parents[:3]) if (folder / "dataset_description.json").exists()), data
    )
    return root / "derivatives" / "collision-lab" / "_".join(data.relative_to(root).parts)


def _is_used(name: str) -> bool:
    return name in captions.TABLES or name == "eeg_summary"


def _eeg_files(chosen: Path | None, folder: Path, trials: pd.DataFrame) -> list[Path]:
    files = sorted((chosen or folder).glob("eeg_*.*"))
    if chosen and not files:
        raise UserError(f"{chosen} holds no EEG results. Give the --out folder of 'analyze-sessions eeg'.")
    for file in files:
        if file.name == "eeg_participants.tsv":
            people = read_result(file, keep_source=True)
            if ("source" in people) != is_simulated(trials) or not set(people["participant"]) <= set(
                trials["participant"]
            ):
                raise UserError(f"The EEG results in {file.parent} are of other participants. Use another folder.")
    return files


def _section(name: str, files: Sequence[Path], tables: dict[str, pd.DataFrame]) -> dict[str, Any] | None:
    prefixes, beside_paper = _SECTIONS[name]
    own = [file for file in files if file.name.startswith(prefixes)]
    if not own:
        return None
    order = list(captions.FIGURES)
    pictures = sorted(
        (f for f in own if f.suffix == ".svg"), key=lambda f: order.index(f.stem) if f.stem in order else 2.5
    )
    return {
        "name": name,
        "beside": _table(beside_paper(tables)),
        "figures": [
            {
                "name": file.name,
                "data": base64.b64encode(file.read_bytes()).decode(),
                "caption": captions.FIGURES.get(file.stem, captions.OTHER_SERIES),
            }
            for file in pictures
        ],
        "tables": [
            _table(tables[stem]) | {"caption": caption, "name": f"{stem}.tsv"}
            for stem, caption in captions.TABLES.items()
            if stem in tables and len(tables[stem]) and stem.startswith(prefixes)
        ],
    }


def _table(table: pd.DataFrame) -> dict[str, Any]:
    table = table.dropna(axis=1, how="all")
    return {
        "columns": [(name, pd.api.types.is_numeric_dtype(kind)) for name, kind in table.dtypes.items()],
        "rows": [[cell_text(value) for value in row] for row in table.head(MAX_ROWS).itertuples(index=False)],
        "more": max(len(table) - MAX_ROWS, 0),
    }


def _quality(quality: pd.DataFrame) -> dict[str, Any]:
    """The worst sessions first, with shares as percentages."""
    shown = quality.sort_values(
        "verdict", key=lambda verdicts: verdicts.map({"poor": 0, "check": 1, "good": 2}), kind="stable"
    )
    shown = shown.assign(**{name: (100 * shown[name]).round(1) for name in (*LIMITS, "drift")})
    shown = shown.assign(trigger_delay_ms=shown["trigger_delay_ms"].round(2))
    names = {name: name.replace("_", " ") + " (%)" for name in (*LIMITS, "drift")} | {
        "trigger_delay_ms": "trigger delay, p99 (ms)"
    }
    return _table(shown.rename(columns=names))
