"""The few tables of an analysis that are worth showing at the terminal."""

from pathlib import Path

import pandas as pd

from analysis.results import SIMULATED, Results

MAX_ROWS = 30

_SHOWN = {
    "looming_fits": "participant model gain gain_cv sigma gate leak_tau_s threshold non_decision_s "
    "log_likelihood aic at_bound not_identified",
    "looming_comparison": "",
    "timing_fits": "participant task ball alpha alpha_low alpha_high sigma sigma_low sigma_high note",
    "two_ball_clocks": "participant lambda lambda_calibrated lambda_calibrated_low lambda_calibrated_high "
    "log_lr_shared note",
    "prediction": "",
    "prediction_facts": "",
    "recovery": "",
    "recovery_confusion": "",
    "eeg_participants": "",
    "eeg_summary": "",
}


def show(results: Results, out: Path | None) -> None:
    if results.simulated:
        print(SIMULATED)
    for name, columns in _SHOWN.items():
        if (table := results.tables.get(name)) is not None:
            _print(name, table.filter(columns.split()) if columns else table)
    if (counts := results.tables.get("timing_counts")) is not None:
        _print(
            "timing_counts, summed", counts.drop(columns="participant").groupby(["task", "ball"]).sum().T.reset_index()
        )
    if out:
        print(f"\nSaved {len(results.tables)} tables and {len(results.figures)} figures in {out}")


def _print(name: str, table: pd.DataFrame) -> None:
    shown = table.dropna(axis=1, how="all").head(MAX_ROWS).map(cell_text)
    print(f"\n{name}\n{shown.to_string(index=False)}")
    if len(table) > MAX_ROWS:
        print(f"... and {len(table) - MAX_ROWS} more rows")


def cell_text(value: object) -> str:
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    return f"{value:.1f}".removesuffix(".0") if abs(value) >= 100 else f"{value:.4g}"
