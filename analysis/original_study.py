"""The `Responses_<participant>.csv` files of Markkula et al. (2021), doi:10.17605/OSF.IO/KU3H4."""

import re

import numpy as np

from analysis.logs import Columns
from analysis.tables import Table
from stimuli.kinematics import Approach

TELLTALE = "trialTimeStampAtResponse"
_CAR_WIDTH_M, _EXPIRY_RADPS, _CATCH_S = 1.85, 0.03, 7.0


def read_original(table: Table) -> Columns:
    block, distance_m, deceleration = (table.numbers(n) for n in ("iBlock", "initialCarDistance", "accelerationLevel"))
    deceleration = np.abs(deceleration)
    table.refuse(~(distance_m > 0) | np.isnan(block + deceleration), "its block, distance or acceleration is missing.")
    catch = deceleration == 0
    wait_s = np.where(catch, np.nan, table.numbers("accelerationOnsetTime"))
    responded, press_s = table.numbers("bResponseMade") == 1, table.numbers(TELLTALE)
    table.refuse(responded & np.isnan(press_s), f"a response was made, but {TELLTALE} is missing.")
    press_s = np.where(responded, press_s, np.nan)
    response_time = press_s - wait_s
    pairs = list(zip(distance_m, deceleration, strict=True))
    deadlines_s = {
        (d, a): Approach(d, a, _CAR_WIDTH_M).time_of_rate(_EXPIRY_RADPS) if a else _CATCH_S for d, a in set(pairs)
    }
    return {
        "participant": re.sub(r"(?i)^responses_", "", table.first_path.stem),
        "session": "01",
        "task": "looming",
        "trial_type": np.where(catch, "catch", "looming"),
        "phase": np.where(block > 0, "main", np.where(block == 0, "practice", "demo")),
        "block": np.maximum(block, 1),
        "trial": np.arange(1.0, len(table) + 1),
        "distance_m": distance_m,
        "deceleration_mps2": deceleration,
        "wait_s": wait_s,
        "outcome": np.select(
            [catch & responded, catch, ~responded, response_time < 0],
            ["false_alarm", "correct_rejection", "miss", "early"],
            "hit",
        ),
        "response_time": response_time,
        "theta_dot_radps": np.where(responded, table.numbers("carOpticalExpansionRateAtResponse"), np.nan),
        "time_to_press_s": press_s,
        "deadline_s": np.array([deadlines_s[pair] for pair in pairs]),
        "car_width_m": np.full(len(table), _CAR_WIDTH_M),
        "source": "human",
    }
