"""What an analysis gives: tables and figures, and how they are saved."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.drawing import Figure, save_figure
from analysis.tables import read_table
from protocols.errors import UserError

SIMULATED = "SIMULATED DATA"


@dataclass
class Results:
    """Tables and figures by file name. Figures are drawn only when asked for."""

    simulated: bool
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: dict[str, Callable[[], Figure]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what was left out, and why

    def save(self, out: str | Path) -> None:
        """Write each table as TSV, and each figure as PNG and SVG. Simulated results say so in every file."""
        folder = Path(out)
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in self.tables.items():
            write_table(table.assign(source="simulated") if self.simulated else table, folder / f"{name}.tsv")
        for name, draw in self.figures.items():
            save_figure(draw, folder / name, SIMULATED if self.simulated else "")


def interval_columns(intervals: Mapping[str, Sequence[float]]) -> dict[str, float]:
    return {f"{name}_{end}": ends[i] for name, ends in intervals.items() for i, end in enumerate(("low", "high"))}


def read_result(path: Path, keep_source: bool = False) -> pd.DataFrame:
    """A table as `Results.save` wrote it. IDs stay text."""
    table = read_table(path, None)
    columns: dict[str, Any] = {}
    for name in table.names:
        texts = pd.Series(table.texts(name), dtype="str")
        columns[name] = texts.mask(texts == "n/a")
        with suppress(UserError):
            if name not in ("participant", "session") and not texts.isin(["True", "False"]).any():
                numbers = table.numbers(name, infinite=True)
                columns[name] = numbers.astype(int) if texts.str.fullmatch(r"-?\d{1,9}").all() else numbers
    return pd.DataFrame(columns).drop(columns=[] if keep_source else ["source"], errors="ignore")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """A TSV file in which no text can be taken for a formula by a spreadsheet."""
    texts = table.select_dtypes(include=["object", "string"]).columns
    safe = {name: table[name].replace(r"^(\s*[=+\-@])", r"'\1", regex=True) for name in texts}
    table.assign(**safe).to_csv(path, sep="\t", index=False, na_rep="n/a", float_format="%.8g", lineterminator="\n")
