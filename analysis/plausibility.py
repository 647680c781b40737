"""Refusing trials that cannot be right, before they can become an estimate."""

import numpy as np

from analysis.logs import Columns
from analysis.tables import Table
from protocols.columns import ball_column, count_balls

MAX_TIME_S = 120.0
_IN_MILLISECONDS = "If the times are in milliseconds, divide them by 1000: they must be in seconds."


def check(table: Table, columns: Columns) -> None:
    (_check_balls if "ideal_ttc_s" in columns else _check_looming)(table, columns)


def _check_looming(table: Table, columns: Columns) -> None:
    looming, outcome, time_s = columns["trial_type"] == "looming", columns["outcome"], columns["response_time"]
    for name in ("distance_m", "car_width_m", "deadline_s"):
        table.refuse(~(columns[name] > 0), f"{name} must be a number above 0.")
    table.refuse(looming != (columns["deceleration_mps2"] > 0), "deceleration_mps2 must be above 0, or 0 in a catch.")
    table.refuse(looming & ~(columns["wait_s"] > 0), "the wait must be a number above 0.")
    too_long = (columns["wait_s"] > MAX_TIME_S) | (columns["deadline_s"] > MAX_TIME_S)
    table.refuse(too_long, f"this trial would last over {MAX_TIME_S:g} s. {_IN_MILLISECONDS}")
    outside = (time_s > columns["deadline_s"] + 0.1) | (time_s < -columns["wait_s"] - 0.25)
    table.refuse(outside, f"the response time lies outside the trial. {_IN_MILLISECONDS}")
    expected = np.select([np.isnan(time_s), time_s < 0], ["miss", "early"], "hit")
    agrees = np.where(looming, (outcome == expected) | (np.abs(time_s) < 0.02), np.isnan(time_s))
    agrees &= looming == np.isin(outcome, ["hit", "early", "miss"])
    table.refuse(~agrees, "the outcome and the response time disagree. Restore the row, or remove it.")


def _check_balls(table: Table, columns: Columns) -> None:
    earlier = np.ones(len(table), dtype=bool)
    for ball in range(1, count_balls(columns) + 1):
        ideal, response = (ball_column(name, ball) for name in ("ideal_ttc_s", "response_ttc_s"))
        shown = np.isfinite(columns[ideal])
        wrong = (columns[ideal] <= 0) | (~shown & (np.isfinite(columns[response]) | (ball == 1))) | (shown & ~earlier)
        table.refuse(wrong, f"{ideal} must be a number above 0, as must the ideal time of each ball before it.")
        for name in (ideal, response):
            table.refuse(np.abs(columns[name]) > MAX_TIME_S, f"{name} is over {MAX_TIME_S:g} s. {_IN_MILLISECONDS}")
        earlier = shown
