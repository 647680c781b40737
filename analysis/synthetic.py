"""Simulated trial tables for any protocol, straight from the models. Far quicker than running simulated sessions."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from protocols.balls import BallProtocol
from protocols.base import Protocol
from protocols.columns import ball_column, count_balls
from protocols.errors import UserError
from protocols.looming import LoomingProtocol
from stimuli.kinematics import Approach


def planned_trials(protocol: Protocol[Any], count: int | None = None) -> pd.DataFrame:
    """The protocol's main trials, without catch trials or responses; or `count` trials in the same proportions."""
    designs = [design for block in protocol.ordered_blocks() if block.phase == "main" for design in block.trials]
    if isinstance(protocol, LoomingProtocol):
        rows = [asdict(design) for design in designs if design.wait_s is not None]
        table = pd.DataFrame(rows, columns=["distance_m", "deceleration_mps2", "wait_s"])
        table = table.assign(car_width_m=protocol.car.width_m, trial_type="looming")
        for (distance_m, deceleration), index in table.groupby(["distance_m", "deceleration_mps2"]).groups.items():
            approach = Approach(distance_m, deceleration, protocol.car.width_m)
            table.loc[index, "deadline_s"] = approach.time_of_rate(protocol.ending.expiry_radps)
    else:
        assert isinstance(protocol, BallProtocol)
        table = pd.DataFrame(
            {"line_cm": design.line_cm, "deadline_s": protocol.deadline_s}
            | {ball_column(name, n): x for n, ball in enumerate(design.balls, 1) for name, x in vars(ball).items()}
            for design in designs
        )
    if table.empty or not np.isfinite(table["deadline_s"]).all():
        raise UserError("This protocol has no main trials that can be run. Try it with run-session --simulate.")
    count = count or len(table)
    ordered = table.sort_values(list(table.columns))
    chosen = ordered.iloc[((np.arange(count) + 0.5) * len(table) / count).astype(int)].reset_index(drop=True)
    return chosen.assign(task=protocol.label, phase="main", source="simulated")


def with_looming_responses(
    trials: pd.DataFrame, params: Mapping[str, float], generator: np.random.Generator
) -> pd.DataFrame:
    from analysis.looming.likelihood import Likelihood
    from analysis.looming.simulation import Design, parameter_table, simulate

    planned = Likelihood(trials.assign(response_time=np.nan))
    times_s = np.empty(len(trials))
    order = np.lexsort((-planned.wait, planned.approach))
    times_s[order] = simulate(Design.of(planned), parameter_table(params), generator)[0]
    outcomes = np.select([np.isinf(times_s), times_s < 0], ["miss", "early"], "hit")
    return trials.assign(response_time=np.where(np.isinf(times_s), np.nan, times_s), outcome=outcomes)


def with_ball_responses(
    trials: pd.DataFrame, params: Mapping[str, float], generator: np.random.Generator, weber: bool = False
) -> pd.DataFrame:
    """With `weber`, each ball is timed on its own with an SD of sigma times the mean."""
    from analysis.timing.clocks import Clocks

    balls = range(1, count_balls(trials.columns) + 1)
    ideal_s, hidden_s = (
        trials[[ball_column(name, n) for n in balls]].to_numpy() for name in ("ideal_ttc_s", "hidden_s")
    )
    clocks = Clocks.from_values(params, len(balls))
    if weber:
        means_s = clocks.alphas * ideal_s
        presses_s = np.sort(hidden_s + generator.wald(means_s, means_s / clocks.sigmas**2), axis=1)
    else:
        presses_s = clocks.sample(ideal_s, hidden_s, generator)
    responses_s = np.where(presses_s <= trials[["deadline_s"]].to_numpy(), presses_s - hidden_s, np.nan)
    return trials.assign(**{ball_column("response_ttc_s", n): responses_s[:, n - 1] for n in balls})
