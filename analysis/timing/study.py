"""The whole occlusion analysis, from a table of trials to tables and figures."""

import zlib
from functools import partial

import numpy as np
import pandas as pd

from analysis.jobs import Jobs
from analysis.loading import is_simulated, main_trials
from analysis.resampling import RESAMPLES
from analysis.results import Results
from analysis.timing import figures, statistics
from analysis.timing.estimates import SERIES, cell_table, count_table, long_form
from analysis.timing.participant import ParticipantFits, fit_participant
from analysis.timing.scaling import scaling_table
from protocols.columns import count_balls, task_name
from protocols.errors import TooFewTrials, UserError


def fit(
    trials: pd.DataFrame,
    *,
    non_decision: bool = False,
    resamples: int = RESAMPLES,
    seed: int = 0,
    jobs: Jobs | None = None,
) -> Results:
    """Analyse the main trials of every ball task, with each participant's sessions pooled.

    `tables["timing_fits"]` has α and σ for each participant and ball, and `tables["two_ball_clocks"]` has λ.
    """
    if not (balls := count_balls(trials.columns)):
        raise UserError("There are no ball trials here: the table has no column 'ideal_ttc_s'.")
    trials = main_trials(trials).dropna(subset="ideal_ttc_s").reset_index(drop=True)
    if trials.empty:
        raise TooFewTrials("There is nothing to fit: no ball trial is from a main block (practice stays out).")
    trials = trials.assign(task=trials.get("task", task_name(balls)), participant=trials["participant"].astype(str))
    estimates = long_form(trials)
    cells = cell_table(estimates)
    means = statistics.participant_means(estimates, cells)

    groups = dict(list(estimates.groupby(["participant", "task"], sort=False)))
    # Each participant has a stream of their own, so that their result does not depend on who else is analysed.
    work = [(group, non_decision, [seed, zlib.crc32(name.encode())]) for (name, _), group in groups.items()]
    fits = dict(
        zip(groups, (jobs or Jobs()).map("Fitting participants", fit_participant, work, each_s=0.15), strict=True)
    )
    rows = [{"participant": name, "task": task} | row for (name, task), each in fits.items() for row in each.balls]
    papers = means.drop(columns="series").rename(columns={"alpha": "paper_alpha", "sigma": "paper_sigma"})

    results = Results(is_simulated(trials))
    tables = results.tables
    tables["timing_fits"] = pd.DataFrame(rows).merge(papers, how="left", on=["participant", *SERIES])
    tables["timing_counts"], tables["timing_cells"] = count_table(estimates, cells), cells
    tables["timing_errors"] = statistics.error_tests(means)
    tables["timing_scaling"] = scaling_table(cells, resamples, seed)
    tables["timing_family_fits"], tables["timing_families"] = statistics.family_tables(estimates, cells)
    _add_clocks(results, estimates, {name: each for (name, _), each in fits.items() if each.clocks}, resamples)
    tables["timing_anova"], tables["timing_post_hoc"] = statistics.comparisons(
        cells, means, tables.get("two_ball_cells")
    )
    for name in [name for name, table in tables.items() if table.empty]:
        del tables[name]

    for task, ball in cells.groupby(SERIES).groups:
        name = f"timing_{task}" + ("" if task == "oneball" else f"_{ball}")
        results.figures[name] = partial(figures.one_series, estimates, tables, task, ball)
    results.figures["timing_tasks"] = partial(figures.tasks, means)
    return results


def _add_clocks(results: Results, estimates: pd.DataFrame, fits: dict[str, ParticipantFits], resamples: int) -> None:
    tables = results.tables
    tables["two_ball_clocks"] = pd.DataFrame({"participant": name} | (each.clocks or {}) for name, each in fits.items())
    calibrations = [each.calibration for each in fits.values() if each.calibration]
    if not calibrations:
        return
    cells = pd.concat({name: each.pair_cells for name, each in fits.items()}, names=["participant", None])
    tables["two_ball_cells"] = cells = cells.reset_index("participant").reset_index(drop=True)
    simulated = {kind: np.concatenate([getattr(c, kind) for c in calibrations]) for kind in ("shared", "independent")}
    simulated = {kind: values[np.isfinite(values)] for kind, values in simulated.items()}
    errors = statistics.paired_errors(estimates)
    tables["two_ball_summary"] = statistics.two_ball_summary(
        errors, cells, tables["two_ball_clocks"], simulated, resamples
    )
    results.figures["two_ball_clocks"] = partial(figures.clocks, errors, tables, simulated)
