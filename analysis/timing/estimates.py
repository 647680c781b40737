"""From trials to one row for each estimate, with every estimate accounted for."""

import numpy as np
import pandas as pd

from analysis.normal import MAD_TO_SD
from protocols.columns import ball_column, count_balls

SERIES = ["task", "ball"]  # one ball; the first of two; the second of two; ...
CELL = [*SERIES, "participant", "condition"]
OUTLIER_MADS = 3
MIN_FOR_TRIMMING = 3
STATUSES = ("used", "outlier", "anticipation", "no_press")


def series_name(task: str, ball: int) -> str:
    return "one ball" if task == "oneball" else f"ball {ball} of {task.removesuffix('ball')}"


def ball_values(trials: pd.DataFrame, name: str, ball: int, default: float = np.nan) -> pd.Series:
    return trials.get(ball_column(name, ball), pd.Series(np.nan, trials.index)).fillna(default)


def long_form(trials: pd.DataFrame) -> pd.DataFrame:
    """Times are from each ball's own time zero. `status` says whether the paper's analyses use the estimate."""
    parts, nothing = [], pd.Series(np.nan, trials.index)
    for ball in range(1, count_balls(trials.columns) + 1):
        hidden_s = ball_values(trials, "hidden_s", ball, 0)
        part = trials[["participant", "task"]].assign(
            ball=ball,
            row=trials.index,
            ideal_s=ball_values(trials, "ideal_ttc_s", ball).round(6),
            response_s=ball_values(trials, "response_ttc_s", ball),
            hidden_s=hidden_s,
            deadline_s=trials.get("deadline_s", nothing) - hidden_s,
            # As in the paper, one ball's conditions are speeds by lines, and those of several are ideal times.
            speed_cmps=ball_values(trials, "speed_cmps", ball, 0).where(trials["task"] == "oneball", 0),
        )
        parts.append(part.dropna(subset="ideal_s"))
    estimates = pd.concat(parts, ignore_index=True)
    estimates["condition"] = estimates.groupby(["ideal_s", "speed_cmps"]).ngroup()
    positive = estimates["response_s"].where(estimates["response_s"] > 0)
    cells = estimates.groupby(CELL).ngroup()
    distance = (positive - positive.groupby(cells).transform("median")).abs()
    mad = distance.groupby(cells).transform("median")
    # With more than half of a cell tied, the MAD is 0 and would call every other estimate an outlier.
    trimmable = (mad > 0) & (positive.groupby(cells).transform("count") >= MIN_FOR_TRIMMING)
    outlier = trimmable & (distance > OUTLIER_MADS * MAD_TO_SD * mad)
    conditions = [estimates["response_s"].isna(), positive.isna(), outlier]
    return estimates.assign(status=np.select(conditions, ["no_press", "anticipation", "outlier"], "used"))


def cell_table(estimates: pd.DataFrame) -> pd.DataFrame:
    """The paper's α and σ for each participant and condition (equations 9 and 10). σ needs two estimates."""
    used = estimates.assign(response_s=estimates["response_s"].where(estimates["status"] == "used"))
    cells = used.groupby(CELL, as_index=False).agg(
        ideal_ttc_s=("ideal_s", "first"),
        trials=("ideal_s", "size"),
        used=("response_s", "count"),
        mean_s=("response_s", "mean"),
        variance_s2=("response_s", "var"),
    )
    cells["alpha"], cells["sigma"] = (
        cells["mean_s"] / cells["ideal_ttc_s"],
        np.sqrt(cells["variance_s2"] / cells["mean_s"]),
    )
    own = cells.groupby([*SERIES, "participant"])[["alpha", "sigma"]].transform("mean")
    scale = own["sigma"] ** 2 * own["alpha"]
    return cells.assign(normalised_variance_s=cells["variance_s2"] / scale.where(scale > 0))


def count_table(estimates: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """What became of every estimate and cell."""
    keys = [*SERIES, "participant"]
    pressed_s = estimates["response_s"] + estimates["hidden_s"]
    flags = {status: estimates["status"] == status for status in STATUSES}
    flags["tied_with_press_before"] = pressed_s.groupby(estimates["row"]).diff() == 0
    flags["before_press_before"] = pressed_s.groupby(estimates["row"]).diff() < 0
    counts = estimates[keys].assign(trials=1, **flags).groupby(keys).sum()
    small = cells[keys].assign(
        cells=1,
        cells_without_mean=cells["used"] < 1,
        cells_without_variance=cells["used"] < 2,
        cells_without_family_fit=~can_fit_families(cells),
    )
    return counts.join(small.groupby(keys).sum()).reset_index()


def can_fit_families(cells: pd.DataFrame) -> pd.Series:
    """The ex-Gaussian has three parameters, so it takes four estimates that are not all the same."""
    return (cells["used"] >= 4) & (cells["variance_s2"] > 1e-12)
