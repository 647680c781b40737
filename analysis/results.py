"""What an analysis gives: tables and figures, and how they are saved."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from analysis.drawing import Figure, save_figure

SIMULATED = "SIMULATED DATA"


@dataclass
class Results:
    """Tables and figures by file name. Figures are drawn only when asked for."""

    simulated: bool
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: dict[str, Callable[[], Figure]] = field(default_factory=dict)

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


def write_table(table: pd.DataFrame, path: Path) -> None:
    """A TSV file in which no text can be taken for a formula by a spreadsheet."""
    texts = table.select_dtypes(include=["object", "string"]).columns
    safe = {name: table[name].replace(r"^(\s*[=+\-@])", r"'\1", regex=True) for name in texts}
    table.assign(**safe).to_csv(path, sep="\t", index=False, na_rep="n/a", float_format="%.8g", lineterminator="\n")
