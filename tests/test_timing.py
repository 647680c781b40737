import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from analysis import load_sessions, synthetic, timing
from analysis.jobs import Jobs
from analysis.recovery import recover
from analysis.timing import families
from analysis.timing.clocks import Clocks
from analysis.timing.estimates import long_form
from analysis.timing.likelihood import Presses, fit_ball
from analysis.timing.participant import fit_participant
from analysis.timing.scaling import PowerLaw
from analysis.timing.sharing import PairCells
from protocols.loading import load_protocol

PROTOCOLS = {name: load_protocol(f"{name}-ball").protocol for name in ("one", "two")}
PLANS = {name: synthetic.planned_trials(protocol) for name, protocol in PROTOCOLS.items()}


def participant(task, seed, weber=False, **params):
    trials = synthetic.with_ball_responses(PLANS[task], params, np.random.default_rng(seed), weber)
    return trials.assign(participant=f"p{seed}")


def analyse(trials, **options):
    return timing.fit(trials, resamples=500, jobs=Jobs(1), **options)


@pytest.mark.parametrize("sharing", [0, 0.6, 1])
def test_simulated_clocks_agree_with_a_plain_random_walk(sharing):
    generator, count, dt = np.random.default_rng(0), 3000, 0.001
    fast = Clocks(np.ones(2), np.array([0.3, 0.3]), sharing).sample(
        np.tile([0.8, 0.9], (30_000, 1)), np.tile([0, 0.2], (30_000, 1)), generator
    )
    clocks, times_s = np.zeros((count, 2)), np.full((count, 2), np.inf)
    for t_s in np.arange(0, 3.5, dt):
        noise = np.sqrt(sharing) * generator.normal(size=(count, 1)) + np.sqrt(1 - sharing) * generator.normal(
            size=(count, 2)
        )
        clocks += (dt + 0.3 * np.sqrt(dt) * noise) * [1, t_s >= 0.2]
        times_s = np.where(clocks + 0.5826 * 0.3 * np.sqrt(dt) >= [0.8, 0.9], np.minimum(times_s, t_s + dt), times_s)
    plain = np.sort(times_s, axis=1)
    for view in (lambda x: x[:, 0], lambda x: x[:, 1], lambda x: x[:, 1] - x[:, 0]):
        assert stats.ks_2samp(view(fast), view(plain)).statistic < 0.035


def test_alpha_and_sigma_come_back_unbiased_with_honest_intervals():
    fits = [fit_ball(Presses.of(long_form(participant("one", seed)))) for seed in range(200)]
    for name, truth in (("alpha", 0.92), ("sigma", 0.3)):
        assert np.mean([fit.values[name] for fit in fits]) == pytest.approx(truth, rel=0.02)
        assert 0.92 <= np.mean([low < truth < high for low, high in (fit.intervals()[name] for fit in fits)]) <= 0.98


@pytest.mark.parametrize(("sharing", "median"), [(1, 0.84), (0, 0.22)])
def test_the_clock_model_is_picked_and_lambda_is_the_papers(sharing, median):
    fits = [
        fit_participant(long_form(participant("two", seed, **{"lambda": sharing})), False, [seed]) for seed in range(16)
    ]
    clocks, balls = pd.DataFrame(fit.clocks for fit in fits), pd.DataFrame(row for fit in fits for row in fit.balls)
    assert ((clocks["log_lr_shared"] > 0) == sharing).all()
    assert clocks["lambda"].median() == pytest.approx(median, abs=0.05)
    assert ((clocks["lambda_calibrated_low"] <= sharing) & (clocks["lambda_calibrated_high"] >= sharing)).sum() >= 14
    assert list(balls.groupby("ball")["sigma"].mean()) == pytest.approx([0.3, 0.3], rel=0.04)


def test_weber_noise_a_non_decision_time_and_censored_presses_are_recognised():
    assert analyse(participant("one", 0, weber=True, sigma=0.2)).tables["timing_fits"]["delta_aic_weber"].item() < -10
    trials = pd.concat([participant("one", seed, sigma=0.15) for seed in range(4)]).assign(participant="p")
    late = analyse(trials.assign(response_ttc_s=trials["response_ttc_s"] + 0.25), non_decision=True).tables[
        "timing_fits"
    ]
    assert (late["non_decision_s"].item(), late["alpha"].item()) == pytest.approx((0.25, 0.92), abs=0.025)
    cut = trials.assign(deadline_s=6.0, response_ttc_s=trials["response_ttc_s"].where(trials["response_ttc_s"] < 4.5))
    assert analyse(cut).tables["timing_fits"][["alpha", "sigma"]].iloc[0].tolist() == pytest.approx(
        [0.92, 0.15], abs=0.012
    )


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(4, 40), st.floats(0.3, 6), st.floats(0.03, 0.6))
def test_family_fits_match_scipy_or_beat_it(seed, size, mean_s, sigma):
    sample = np.random.default_rng(seed).wald(mean_s, mean_s**2 / sigma**2, size)
    ours = families.log_likelihoods(np.append(sample, [1, 2, 3, 5]), np.repeat([0, 1], [size, 4])).iloc[0]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, family in {
            "gaussian": stats.norm,
            "inverse_gaussian": stats.invgauss,
            "gamma": stats.gamma,
            "weibull": stats.weibull_min,
        }.items():
            theirs = family.logpdf(sample, *family.fit(sample, **({} if name == "gaussian" else {"floc": 0}))).sum()
            assert theirs - 1e-6 <= ours[name] <= theirs + 1e-3
        assert ours["ex_gaussian"] >= stats.exponnorm.logpdf(sample, *stats.exponnorm.fit(sample)).sum() - 1e-3


def test_the_ex_gaussian_is_not_merely_high():
    sample = stats.exponnorm.rvs(1.5, 3, 0.2, size=300, random_state=0)
    theirs = stats.exponnorm.logpdf(sample, *stats.exponnorm.fit(sample)).sum()
    assert families.log_likelihoods(sample, np.zeros(300, int))["ex_gaussian"].item() == pytest.approx(theirs, abs=1e-3)


@given(st.integers(0, 10**6), st.floats(0.3, 2.5))
def test_the_exponent_of_a_resample_is_that_of_least_squares(seed, exponent):
    generator = np.random.default_rng(seed)
    t_s, units = np.tile(np.geomspace(0.4, 6, 15), 6), np.repeat(np.arange(6), 15)
    y, chosen = 0.1 * t_s**exponent * generator.chisquare(9, 90) / 9, generator.integers(6, size=6)
    rows = np.concatenate([np.flatnonzero(units == unit) for unit in chosen])
    (_, wanted), _ = optimize.curve_fit(lambda t, a, n: a * t**n, t_s[rows], y[rows], (0.1, exponent))
    assert PowerLaw(t_s, y, units).exponents(chosen[None])[0] == pytest.approx(wanted, abs=2e-3)


def test_the_anovas_and_post_hoc_tests_agree_with_statsmodels():
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import AnovaRM, anova_lm

    trials = pd.concat(
        [participant(task, seed, alpha=0.8 + seed / 20) for task in PLANS for seed in range(5)], ignore_index=True
    )
    tables = analyse(trials.drop(index=range(10))).tables  # one participant lacks a condition
    ours = tables["timing_anova"].set_index(["scope", "measure", "term"])
    theirs = anova_lm(
        ols("sigma ~ C(condition) + C(participant)", tables["timing_cells"].query("task == 'oneball'")).fit(), typ=2
    )
    for term in ("condition", "participant"):
        assert ours.loc[("one ball", "sigma", term), ["F", "p"]].tolist() == pytest.approx(
            theirs.loc[f"C({term})", ["F", "PR(>F)"]].tolist()
        )
    means = tables["timing_fits"].assign(series=lambda fits: fits["task"] + fits["ball"].astype(str))
    repeated = AnovaRM(means, "signed_error_s", "participant", ["series"]).fit().anova_table
    assert ours.loc[("all tasks", "signed_error_s", "series"), "F"] == pytest.approx(repeated["F Value"].item())
    first, second = (means[means["series"] == name]["paper_alpha"] for name in ("oneball1", "twoball1"))
    assert tables["timing_post_hoc"]["p"].iloc[0] == pytest.approx(stats.ttest_rel(first, second).pvalue)


def test_another_labs_untidy_table_is_fitted_with_everything_counted(tmp_path):
    trials = participant("two", 0)[["participant", "ideal_ttc_s", "response_ttc_s", "ideal_ttc2_s", "response_ttc2_s"]]
    clean = analyse(trials).tables["timing_fits"]
    trials.loc[0:2, "response_ttc_s"] = -0.3
    trials.loc[10:13, "response_ttc2_s"] = np.nan
    trials.loc[20:21, ["response_ttc_s", "response_ttc2_s"]] = np.nan
    trials.loc[30, "response_ttc2_s"] = trials.loc[30, "response_ttc_s"]
    trials.loc[40, "response_ttc2_s"] = 55
    odd = [
        ("p0", 0.77, 0.7, 1.9, 1.8),
        ("p0", 0.9, 1, 2.2, 2),
        ("p0", 0.9, 1, 2.2, 2),
        ("few", 1, 1, 2, 2),
        ("none", 1, None, 2, None),
    ]
    pd.concat([trials, pd.DataFrame(odd, columns=trials.columns)]).to_csv(tmp_path / "lab.csv", index=False)
    results = analyse(load_sessions(tmp_path / "lab.csv"))
    counts = results.tables["timing_counts"].set_index(["participant", "ball"])
    assert counts.loc["p0", ["trials", "anticipation", "no_press", "tied_with_press_before"]].to_numpy().tolist() == [
        [153, 3, 2, 0],
        [153, 0, 6, 1],
    ]
    assert (counts[["used", "outlier", "anticipation", "no_press"]].sum(axis=1) == counts["trials"]).all()
    assert counts.loc[("p0", 1), ["cells_without_variance", "cells_without_family_fit"]].tolist() == [1, 2]
    fits = results.tables["timing_fits"].set_index("participant")
    assert fits.loc["p0", ["alpha", "sigma"]].to_numpy() == pytest.approx(
        clean[["alpha", "sigma"]].to_numpy(), abs=0.02
    )
    assert fits.loc[["few", "none"], "note"].str.contains("not fitted").all()
    clocks = results.tables["two_ball_clocks"].iloc[0]
    assert (clocks["incomplete_pairs"], clocks["stray_pairs"]) == (9, 2)  # the tie and the press at 55 s
    assert clocks["log_lr_shared"] > 0
    assert clocks["lambda"] > 0.6
    results.save(tmp_path / "out")
    assert (tmp_path / "out" / "two_ball_clocks.png").exists()


def test_ideal_times_that_never_repeat_still_give_alpha_and_sigma(tmp_path):
    generator = np.random.default_rng(0)
    ideal_s = generator.uniform(0.5, 4, 300)
    trials = pd.DataFrame(
        {
            "participant": 7,
            "ideal_ttc_s": ideal_s,
            "response_ttc_s": generator.wald(1.1 * ideal_s, (1.1 * ideal_s / 0.2) ** 2),
        }
    )
    results = analyse(trials)
    assert results.tables["timing_fits"][["alpha", "sigma"]].iloc[0].tolist() == pytest.approx([1.1, 0.2], abs=0.025)
    assert results.tables["timing_counts"]["cells_without_variance"].item() == 300
    results.save(tmp_path)


def test_ideal_times_with_hundreds_of_values_are_no_factor():
    generator = np.random.default_rng(0)
    ideal_s = np.tile(np.repeat(np.linspace(1, 4, 150), 3), 2)
    trials = pd.DataFrame({"participant": np.repeat(["a", "b"], 450), "ideal_ttc_s": ideal_s})
    trials["response_ttc_s"] = generator.wald(ideal_s, (ideal_s / 0.2) ** 2)
    assert not analyse(trials[ideal_s < 2]).tables["timing_anova"].empty
    assert analyse(trials).tables.get("timing_anova", pd.DataFrame()).empty


@given(st.integers(0, 10**6))
def test_the_moments_of_pairs_are_those_of_each_condition(seed):
    generator = np.random.default_rng(seed)
    ideal_s = generator.integers(1, 5, (generator.integers(1, 60), 2)).astype(float)
    responses_s = np.sort(generator.wald(ideal_s, 20), axis=1)
    gaps = pd.Series(np.diff(responses_s)[:, 0]).groupby(list(ideal_s.T)).agg(["size", "var"]).query("size >= 3")
    table = PairCells.of(ideal_s, responses_s).table()
    assert list(zip(table["ideal_ttc_s"], table["ideal_ttc2_s"], strict=True)) == list(gaps.index)
    np.testing.assert_allclose(table[["pairs", "variance_of_difference_s2"]], gaps)


def test_calibration_is_the_same_in_batches(monkeypatch):
    estimates = long_form(participant("two", 0, **{"lambda": 0.6}))
    whole = fit_participant(estimates, False, [0]).clocks
    monkeypatch.setattr("analysis.timing.sharing._TRIALS_AT_ONCE", 7000)
    assert fit_participant(estimates, False, [0]).clocks == whole


@pytest.mark.parametrize("task", PROTOCOLS)
def test_recovery_of_a_ball_protocol(task, tmp_path):
    results = recover(PROTOCOLS[task], trials=[150], repeats=5, jobs=Jobs(1))
    assert np.diag(results.tables["recovery_confusion"].filter(like="picked")).min() == 1
    assert results.tables["recovery"].query("parameter != 'lambda'")["median_absolute_error"].max() < 0.04
    results.save(tmp_path)
