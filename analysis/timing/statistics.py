"""The paper's tests across conditions, participants and tasks."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from analysis.anova import MAX_LEVELS, anova
from analysis.resampling import bootstrap
from analysis.timing import families
from analysis.timing.estimates import CELL, SERIES, can_fit_families, series_name
from stimuli.arrays import Floats

VARIANCES = ["variance_of_difference_s2", "sum_of_variances_s2", "difference_of_variances_s2"]
_ANOVA_COLUMNS = ["term", "sum_of_squares", "df", "df_error", "F", "p"]


def participant_means(estimates: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """The paper's α and σ (means over conditions) and the mean errors, for each participant and ball."""
    keys, used = [*SERIES, "participant"], estimates[estimates["status"] == "used"]
    error_s = used["response_s"] - used["ideal_s"]
    errors = used[keys].assign(signed_error_s=error_s, absolute_error_s=error_s.abs()).groupby(keys).mean()
    means = cells.groupby(keys)[["alpha", "sigma"]].mean().join(errors).reset_index()
    return means.assign(series=[series_name(*series) for series in means[SERIES].to_numpy()])


def _t_test(values: pd.Series) -> dict[str, float]:
    values = values.dropna()
    n, sd = len(values), values.std()
    t = values.mean() / sd * np.sqrt(n) if sd > 0 else np.nan
    return {"participants": n, "mean": values.mean(), "sd": sd, "t": t, "df": n - 1, "p": 2 * stdtr(n - 1, -abs(t))}


def error_tests(means: pd.DataFrame) -> pd.DataFrame:
    """Whether the signed error differs from 0."""
    return pd.DataFrame(
        {
            "series": series,
            **_t_test(group["signed_error_s"]),
            "mean_absolute_error_s": group["absolute_error_s"].mean(),
        }
        for series, group in means.groupby("series", sort=False)
    )


def _anova(table: pd.DataFrame, measure: str, factor: str, scope: str) -> pd.DataFrame:
    table = table.dropna(subset=measure)
    if table.empty or table[factor].nunique() > MAX_LEVELS:
        return pd.DataFrame()
    found = anova(table[measure], {factor: table[factor]}, table["participant"])[_ANOVA_COLUMNS]
    return found.assign(scope=scope, measure=measure).dropna(subset="F")[["scope", "measure", *_ANOVA_COLUMNS]]


def _post_hoc(table: pd.DataFrame, measure: str, factor: str) -> pd.DataFrame:
    """Paired t tests, with Holm's correction."""
    wide = table.pivot(index="participant", columns=factor, values=measure)
    pairs = combinations(table[factor].unique(), 2)
    tests = pd.DataFrame({"measure": measure, "first": a, "second": b, **_t_test(wide[b] - wide[a])} for a, b in pairs)
    if tests.empty or (tests := tests.dropna(subset="p").sort_values("p")).empty:
        return pd.DataFrame()
    return tests.assign(p_holm=(tests["p"] * np.arange(len(tests), 0, -1)).cummax().clip(upper=1)).sort_index()


def comparisons(
    cells: pd.DataFrame, means: pd.DataFrame, pair_cells: pd.DataFrame | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every ANOVA that these data allow, and the post-hoc tests."""
    tables = [
        _anova(group, measure, "condition", series_name(*series))
        for series, group in cells.groupby(SERIES)
        for measure in ("alpha", "sigma")
    ]
    across = [(means, measure, "series") for measure in ("alpha", "sigma", "signed_error_s", "absolute_error_s")]
    if means["series"].nunique() < 2:
        across = []
    if pair_cells is not None:
        variances = pair_cells.groupby("participant", as_index=False)[VARIANCES].mean()
        across.append(
            (variances.melt("participant", var_name="quantity", value_name="variance_s2"), "variance_s2", "quantity")
        )
    tables += [_anova(*each, "two balls" if each[2] == "quantity" else "all tasks") for each in across]
    return pd.concat(tables), pd.concat([_post_hoc(*each) for each in across] or [pd.DataFrame()])


def family_tables(estimates: pd.DataFrame, cells: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each cell's log-likelihoods; and for each family, its AIC wins beside its summed AIC."""
    fitted = cells.loc[can_fit_families(cells), [*CELL, "ideal_ttc_s", "used"]].reset_index(drop=True)
    if fitted.empty:
        return pd.DataFrame(), pd.DataFrame()
    used = estimates[estimates["status"] == "used"].merge(fitted[CELL].reset_index(names="cell"), on=CELL)
    found = families.log_likelihoods(used["response_s"].to_numpy(), used["cell"].to_numpy())
    rows = []
    for (task, ball), group in fitted.groupby(SERIES):
        aic = 2 * pd.Series(families.FAMILIES) - 2 * found.loc[group.index]
        summed = aic.groupby(group["participant"]).sum()
        rows += [
            {
                "task": task,
                "ball": ball,
                "family": family,
                "cell_wins": (aic.idxmin(axis=1) == family).sum(),
                "participant_wins": (summed.idxmin(axis=1) == family).sum(),
                "summed_delta_aic": aic[family].sum() - aic.sum().min(),
            }
            for family in families.FAMILIES
        ]
    return fitted.join(found.add_prefix("log_likelihood_")), pd.DataFrame(rows)


def paired_errors(estimates: pd.DataFrame) -> pd.DataFrame:
    """The two errors of each two-ball trial in which both estimates are used."""
    used = estimates[(estimates["task"] == "twoball") & (estimates["status"] == "used")]
    used = used.assign(error_s=used["response_s"] - used["ideal_s"])
    pairs = used[used["ball"] == 1].merge(used[used["ball"] == 2], on=["participant", "row"], suffixes=("", "2"))
    return pairs[["participant", "ideal_s", "ideal_s2", "error_s", "error_s2"]]


def _slope(points: pd.DataFrame, x: str, y: str, name: str, resamples: int) -> list[dict[str, object]]:
    """The regression slopes and the correlation, with intervals from resampling participants."""
    a, b = points[x], points[y]
    sums = (
        pd.DataFrame({"n": 1.0, "a": a, "b": b, "aa": a * a, "bb": b * b, "ab": a * b})
        .groupby(points["participant"])
        .sum()
    )

    def statistics(chosen: np.ndarray) -> Floats:
        n, sa, sb, saa, sbb, sab = (sums[column].to_numpy()[chosen].sum(axis=1) for column in sums)
        xx, yy, xy = saa - sa * sa / n, sbb - sb * sb / n, sab - sa * sb / n
        xx, yy = np.where(xx > 1e-12, xx, np.nan), np.where(yy > 1e-12, yy, np.nan)
        return np.column_stack([xy / xx, xy / np.sqrt(xx * yy), sab / np.where(saa > 0, saa, np.nan)])

    if len(points) < 3:
        return []
    values, ends = statistics(np.arange(len(sums))[None])[0], np.full((2, 3), np.nan)
    if len(sums) > 1 and np.isfinite(values).all():
        ends = np.nanpercentile(bootstrap(len(sums), statistics, resamples), [2.5, 97.5], axis=0)
    return [
        {"statistic": f"{kind} of {name}", "value": values[i], "low": ends[0, i], "high": ends[1, i]}
        for i, kind in enumerate(("slope", "correlation", "slope through zero"))
    ]


def _rank_sum_p(sample: Floats, reference: Floats) -> float:
    ranks, n, m = pd.Series(np.concatenate([sample, reference])).rank(), len(sample), len(reference)
    return float(2 * ndtr(-abs(ranks[:n].sum() - n * (n + m + 1) / 2) / np.sqrt(n * m * (n + m + 1) / 12)))


def two_ball_summary(
    errors: pd.DataFrame, pair_cells: pd.DataFrame, clocks: pd.DataFrame, simulated: dict[str, Floats], resamples: int
) -> pd.DataFrame:
    cell_means = errors.groupby(["participant", "ideal_s", "ideal_s2"])[["error_s", "error_s2"]].transform("mean")
    within = (errors[["error_s", "error_s2"]] - cell_means).assign(participant=errors["participant"])
    rows = [
        *_slope(errors, "error_s", "error_s2", "the two errors", resamples),
        *_slope(within, "error_s", "error_s2", "the two errors, within conditions", resamples),
        *_slope(pair_cells, "sigma", "sigma2", "the two sigmas", resamples),
    ]
    rows += [{"statistic": f"mean {name}", "value": pair_cells[name].mean()} for name in VARIANCES]
    lambdas = clocks["lambda"].dropna()
    rows += [{"statistic": f"{kind} lambda", "value": lambdas.agg(kind)} for kind in ("mean", "median")]
    for kind, values in simulated.items():
        p = _rank_sum_p(lambdas.to_numpy(), values)
        rows.append(
            {"statistic": f"median lambda of simulated {kind} clocks", "value": np.median(values), "p_rank_sum": p}
        )
    favour = (clocks["log_lr_shared"] > 0).sum()
    return pd.DataFrame([*rows, {"statistic": "participants for whom a shared clock is likelier", "value": favour}])
