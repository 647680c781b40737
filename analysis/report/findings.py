"""What was found, in plain sentences, and beside what the papers found."""

from collections.abc import Iterator, Mapping

import pandas as pd

Tables = Mapping[str, pd.DataFrame]


def _people(count: int) -> str:
    return f"{count} participant{'s' * (count != 1)}"


def _value(table: pd.DataFrame | None, column: str, **where: object) -> float:
    """The mean of a column over the rows that match; NaN if there is no such table, column or row."""
    if table is None or column not in table:
        return float("nan")
    for name, wanted in where.items():
        table = table[table[name] == wanted]
    return float(table[column].mean())


def sentences(tables: Tables) -> Iterator[str]:
    quality = tables["quality"]
    counts = ", ".join(
        f"{n} {verdict}" for verdict, n in quality["verdict"].replace("check", "to check").value_counts().items()
    )
    yield (
        f"{_people(quality['participant'].nunique())} did {quality['trials'].sum():,} trials. Data quality by "
        f"task and session: {counts}."
    )
    if "looming_conditions" in tables:
        yield from _looming(tables)
    if "timing_fits" in tables:
        yield from _timing(tables)
    if (eeg := tables.get("eeg_participants")) is not None:
        onset_ms = _value(tables.get("eeg_summary"), "value", statistic="CPP onset from the response (ms)")
        onset = (
            f"The centroparietal positivity began {-onset_ms:.0f} ms before the response."
            if pd.notna(onset_ms)
            else "No CPP onsets were found."
        )
        yield f"The EEG of {_people(list(eeg['included']).count('True'))} was analysed. {onset}"


def _looming(tables: Tables) -> Iterator[str]:
    conditions = tables["looming_conditions"]
    times_s, rates = conditions["mean_response_time_s"], 1000 * conditions["mean_theta_dot_radps"]
    off_s = (conditions["fixed_threshold_time_s"] - times_s).abs().max()
    yield (
        f"Looming was detected after {times_s.min():.2f} to {times_s.max():.2f} s, at expansion rates of "
        f"{rates.min():.1f} to {rates.max():.1f} mrad/s. One fixed threshold would misplace a condition's mean time "
        f"by up to {off_s:.1f} s."
    )
    if "looming_comparison" in tables:
        aic = tables["looming_fits"].pivot(index="participant", columns="model", values="aic")
        best, runner_up = aic.sum().nsmallest(2).index
        yield (
            f"Model {best} fits best, by {aic[runner_up].sum() - aic[best].sum():.1f} AIC points in all over model "
            f"{runner_up}. It is the best for {(aic.idxmin(axis=1) == best).sum()} of {_people(len(aic))}."
        )
    fits = tables["looming_fits"]
    if doubtful := fits.filter(["at_bound", "not_identified"]).notna().any(axis=1).sum():
        yield f"In {doubtful} of {len(fits)} looming fits, a parameter lies on a bound or is not identified."


def _timing(tables: Tables) -> Iterator[str]:
    for task, fits in tables["timing_fits"].dropna(subset="alpha").groupby("task"):
        alpha, count = fits["alpha"].mean(), str(task).removesuffix("ball")
        yield (
            f"With {count} ball{'s' * (count != 'one')}, estimates were {abs(alpha - 1):.0%} too "
            f"{'short' if alpha < 1 else 'long'} (α = {alpha:.2f}), with clock noise σ = "
            f"{fits['sigma'].mean():.2f} √s. "
            f"Diffusion noise fits better than Weber's law in {(fits['delta_aic_weber'] > 0).sum()} of "
            f"{len(fits)} fits."
        )
    if (clocks := tables.get("two_ball_clocks")) is not None and len(ratios := clocks["log_lr_shared"].dropna()):
        yield (
            f"One shared clock explains the two presses better than two for {(ratios > 0).sum()} of "
            f"{_people(len(ratios))}."
        )


def _compared(rows: list[tuple[str, float, float]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["measure", "these data", "published"]).dropna(subset="these data")


def looming_beside_paper(tables: Tables) -> pd.DataFrame:
    conditions, comparison, anova = (tables.get(f"looming_{name}") for name in ("conditions", "comparison", "anova"))
    assert conditions is not None
    return _compared(
        [
            ("Shortest mean response time of a condition (s)", conditions["mean_response_time_s"].min(), 1.1),
            ("Longest mean response time of a condition (s)", conditions["mean_response_time_s"].max(), 2.4),
            ("Early responses (%)", 100 * conditions["early"].sum() / conditions["trials"].sum(), 0.6),
            ("Misses (%)", 100 * conditions["missed"].sum() / conditions["trials"].sum(), 0.2),
            (
                "False alarms (%)",
                100 * _value(tables.get("looming_false_alarms"), "false_alarm_rate", model="observed"),
                6.1,
            ),
            (
                "F for distance, against the residual (grows with the trials)",
                _value(anova, "F_residual", term="distance"),
                1255.48,
            ),
            ("F for deceleration, against the residual", _value(anova, "F_residual", term="deceleration"), 810.26),
            ("Mean ΔAIC, T → A", _value(comparison, "mean_delta_aic", comparison="T → A"), -43.2),
            ("Mean ΔAIC, A → AV", _value(comparison, "mean_delta_aic", comparison="A → AV"), -29.1),
        ]
    )


def timing_beside_paper(tables: Tables) -> pd.DataFrame:
    def scaling(column: str, against: str) -> float:
        return _value(tables.get("timing_scaling"), column, task="oneball", against=against)

    errors = {"one ball": -0.222, "ball 1 of two": -0.054, "ball 2 of two": 0.108}
    pairs = {
        "correlation of the two errors": 0.45,
        "slope of the two errors": 0.88,
        "slope through zero of the two sigmas": 1.09,
        "mean lambda": 0.82,
        "median lambda": 0.85,
        "median lambda of simulated shared clocks": 0.834,
        "median lambda of simulated independent clocks": 0.099,
    }
    return _compared(
        [
            ("Exponent of variance on ideal time, one ball", scaling("exponent", "ideal"), 1.18),
            ("Exponent of variance on estimated time, one ball", scaling("exponent", "estimated"), 1.25),
            ("R² of the linear law, one ball", scaling("linear_r2", "ideal"), 0.54),
            ("R² of the quadratic law, one ball", scaling("quadratic_r2", "ideal"), 0.51),
            *(
                (f"Mean signed error, {name} (s)", _value(tables.get("timing_errors"), "mean", series=name), x)
                for name, x in errors.items()
            ),
            *(
                (name.capitalize(), _value(tables.get("two_ball_summary"), "value", statistic=name), x)
                for name, x in pairs.items()
            ),
        ]
    )


def eeg_beside_paper(tables: Tables) -> pd.DataFrame:
    rows = tables.get("eeg_summary", pd.DataFrame()).to_dict("records")
    return _compared([(r["statistic"][:1].upper() + r["statistic"][1:], r["value"], r["published"]) for r in rows])
