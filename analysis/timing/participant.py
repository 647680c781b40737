"""Everything that is fitted to one participant in one task."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from analysis.results import interval_columns
from analysis.timing.clocks import Clocks
from analysis.timing.likelihood import Fit, Presses, fit_ball, fit_pair
from analysis.timing.sharing import Calibration, PairCells, calibrate

MIN_ESTIMATES = 5
STRAY_SDS = 4


@dataclass
class ParticipantFits:
    balls: list[dict[str, Any]] = field(default_factory=list)  # rows of timing_fits
    clocks: dict[str, Any] | None = None  # the row of two_ball_clocks
    pair_cells: pd.DataFrame | None = None
    calibration: Calibration | None = None


def fit_participant(estimates: pd.DataFrame, non_decision: bool, seed: list[int]) -> ParticipantFits:
    fits, groups = ParticipantFits(), dict(list(estimates.groupby("ball")))
    presses = {
        ball: Presses.of(group) for ball, group in groups.items() if (group["response_s"] > 0).sum() >= MIN_ESTIMATES
    }
    for ball, group in groups.items():
        row: dict[str, Any] = {"ball": ball, "alpha": np.nan, "sigma": np.nan, "trials": len(group)}
        if ball not in presses:
            fits.balls.append(row | {"note": f"not fitted: fewer than {MIN_ESTIMATES} estimates after time zero"})
            continue
        diffusion, weber = (fit_ball(presses[ball], rival, non_decision) for rival in (False, True))
        row |= diffusion.values | interval_columns(diffusion.intervals())
        row |= {
            "log_likelihood": diffusion.log_likelihood,
            "aic": diffusion.aic,
            "weber_fraction": weber.values["weber"],
        }
        fits.balls.append(row | {"delta_aic_weber": weber.aic - diffusion.aic, "note": None})
    if len(groups) == 2:
        fits.clocks = {"lambda": np.nan, "log_lr_shared": np.nan}
        if len(presses) < 2:
            fits.clocks["note"] = "not fitted: too few estimates"
        elif np.abs(groups[1]["hidden_s"].to_numpy() - groups[2]["hidden_s"].to_numpy()).max() > 1e-6:
            fits.clocks["note"] = "not fitted: the clock models need both balls to be hidden together"
        else:
            _fit_clocks(fits, *in_arrival_order(presses[1], presses[2]), non_decision, seed)
    return fits


def in_arrival_order(one: Presses, two: Presses) -> tuple[Presses, Presses]:
    """Another lab's table may list the balls by place, or have a key for each. The clock models want them sorted."""
    swap = np.where(one.missed == two.missed, one.time_s > two.time_s, one.missed)
    times_s, missed = (np.where(swap, [b, a], [a, b]) for a, b in ((one.time_s, two.time_s), (one.missed, two.missed)))
    ideals_s = np.sort([one.ideal_s, two.ideal_s], axis=0)
    return Presses(ideals_s[0], times_s[0], missed[0], one.window_s), Presses(
        ideals_s[1], times_s[1], missed[1], two.window_s
    )


def _fit_clocks(fits: ParticipantFits, first: Presses, second: Presses, non_decision: bool, seed: list[int]) -> None:
    shared, independent = (fit_pair(first, second, kind, non_decision=non_decision) for kind in (True, False))
    log_ratio = shared.log_likelihood - independent.log_likelihood
    best = shared if log_ratio > 0 else independent
    if best is independent:
        _undo_sorting(fits.balls, fit_pair(first, second, False, own_sigmas=True, non_decision=non_decision))

    responses_s = np.column_stack([first.time_s, second.time_s]) - best.values.get("non_decision_s", 0)
    values, ideal_s = best.values, np.column_stack([first.ideal_s, second.ideal_s])
    clocks = Clocks(np.array([values["alpha"], values["alpha2"]]), np.full(2, values["sigma"]), 1)
    complete = ~second.missed & (responses_s[:, 0] > 0)
    # Trimming each cell by its MAD would pull a shared clock's λ down to 0.75. Only strays are left out.
    near = (
        np.abs(responses_s - clocks.alphas * ideal_s) <= STRAY_SDS * clocks.sigmas * np.sqrt(np.abs(responses_s))
    ).all(axis=1)
    fits.clocks = {"lambda": np.nan, "log_lr_shared": log_ratio, "trials": len(complete)}
    fits.clocks |= {"incomplete_pairs": (~complete).sum(), "stray_pairs": (complete & ~near).sum()}
    cells = PairCells.of(ideal_s[complete & near], responses_s[complete & near])
    if np.isnan(cells.pooled_lambda()[0]):
        fits.clocks["note"] = "no λ: no condition has three complete pairs that differ"
        return
    fits.pair_cells, fits.calibration = cells.table(), calibrate(cells, clocks, np.random.default_rng(seed))
    fits.clocks |= {"lambda": cells.paper_lambda()[0], "lambda_calibrated": fits.calibration.estimate}
    fits.clocks |= interval_columns({"lambda_calibrated": fits.calibration.interval})
    fits.clocks |= {"conditions": len(fits.pair_cells), "note": None}


def _undo_sorting(rows: list[dict[str, Any]], joint: Fit) -> None:
    """Independent clocks often finish in the wrong order. Each press alone would then give too small a σ."""
    intervals = joint.intervals()
    for row, suffix in zip(rows, ("", "2"), strict=True):
        for name in ("alpha", "sigma", "non_decision_s"):
            if (own := name + suffix if name + suffix in intervals else name) in intervals:
                row |= {name: joint.values[own]} | interval_columns({name: intervals[own]})
        row["note"] = "α and σ allow for independent clocks finishing out of order"
