import json

import numpy as np
import pandas as pd
import pytest

from analysis import load_sessions, looming, synthetic
from analysis.jobs import Jobs
from analysis.looming import grid, priors, rejection
from analysis.looming.fitting import fit_models
from analysis.looming.likelihood import Likelihood
from analysis.looming.models import MODELS, TYPICAL_AV, Params, nested_models
from analysis.looming.simulation import Design
from analysis.looming.solver import solve
from analysis.recovery import recover
from protocols.errors import DataWarning, UserError
from protocols.loading import load_protocol
from tests import lab

PROTOCOL = load_protocol("looming").protocol
HERE = Jobs(workers=1)


def participant(params, seed, count=None):
    planned = synthetic.planned_trials(PROTOCOL, count)
    return synthetic.with_looming_responses(planned, params, np.random.default_rng(seed)).assign(participant=f"p{seed}")


def test_the_command_recovers_the_virtual_participant_and_the_papers_ordering(study, tmp_path):
    done = lab.run("analyze-sessions", "fit", *study.glob("sub-*/*/*/*looming_events.tsv"), "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert "SIMULATED" in done.stdout
    fits = pd.read_csv(tmp_path / "looming_fits.tsv", sep="\t", dtype={"participant": str})
    assert (set(fits["participant"]), set(fits["trials"]), set(fits["source"])) == (
        {"007", "1e3"},
        {200},
        {"simulated"},
    )
    aic = fits.pivot(index="participant", columns="model", values="aic")
    assert (aic["T"] > aic["A"] + 14).all()
    assert (aic["A"] > aic["AV"]).all()
    for name, tolerance in {"gain": 200, "gain_cv": 0.07, "sigma": 0.04, "non_decision_s": 0.11}.items():
        assert fits[fits["model"] == "AV"][name].mean() == pytest.approx(TYPICAL_AV[name], abs=tolerance)
    each = pd.read_csv(tmp_path / "looming_trial_likelihoods.tsv", sep="\t")
    assert each["log_likelihood_AV"].sum() == pytest.approx(fits[fits["model"] == "AV"]["log_likelihood"].sum())
    assert "SIMULATED" in (tmp_path / "looming_models.svg").read_text(encoding="utf-8")

    done = lab.run(
        "analyze-sessions",
        "predict",
        "--fits",
        tmp_path,
        "--distance-m=30",
        "--deceleration-mps2=0.5",
        "--out",
        tmp_path,
    )
    assert "SIMULATED" in done.stdout
    assert pd.read_csv(tmp_path / "prediction.tsv", sep="\t")["time_s"][3] == pytest.approx(1.6, abs=0.15)


@pytest.mark.parametrize(
    ("model", "truth"),
    [
        ("T", {"threshold": 0.0035, "sigma": 0.28, "non_decision_s": 0.4}),
        ("A", {"gain": 400, "sigma": 0.45, "non_decision_s": 0.1}),
        ("AV", {"gain": 1500, "gain_cv": 0.7, "sigma": 0.15, "non_decision_s": 0.6}),
        ("AG", {"gain": 30_000, "sigma": 4, "gate": 0.002, "non_decision_s": 0.3}),
        ("AL", {"gain": 3000, "sigma": 0.6, "leak_tau_s": 0.25, "non_decision_s": 0.3}),
        ("AVGL", {"gain": 2500, "gain_cv": 0.35, "sigma": 0.4, "gate": 0.0003, "leak_tau_s": 3, "non_decision_s": 0.3}),
    ],
)
def test_no_fit_is_worse_than_the_truth_or_than_a_model_nested_in_it(model, truth):
    likelihood = Likelihood(participant(truth, seed=3))
    fits = fit_models(likelihood, [name for name in MODELS if set(name) <= set(model)])
    assert fits[model].log_likelihood >= likelihood.per_trial(Params(**truth)).sum()
    for name, fit in fits.items():
        assert fit.log_likelihood == pytest.approx(likelihood.per_trial(fit.params).sum(), abs=1e-3)
        assert all(fit.log_likelihood >= fits[simpler].log_likelihood for simpler in nested_models(name))
        assert all(
            low <= getattr(fit.params, key) * (1 + 1e-9) and getattr(fit.params, key) <= high * (1 + 1e-9)
            for key, (low, high) in fit.intervals.items()
        )


@pytest.mark.parametrize("seed", [0, 4, 15])
def test_responses_within_one_step_give_many_peaks_and_cliffs_that_do_not_stop_the_search(seed):
    truth = {"gain": 29_600, "sigma": 0.029, "gate": 0.002265, "non_decision_s": 0.304}
    likelihood = Likelihood(participant(truth, seed))
    assert fit_models(likelihood, ["AG"])["AG"].log_likelihood >= likelihood.per_trial(Params(**truth)).sum()


def test_a_lapse_and_a_twitch_hardly_move_the_fit():
    trials = participant(TYPICAL_AV, seed=1)
    spoilt = trials.assign(
        response_time=trials["response_time"].mask(trials.index == 60).mask(trials.index == 120, -1.0)
    )
    clean, dirty = (fit_models(Likelihood(each), ["A"])["A"].params for each in (trials, spoilt))
    assert dirty.gain == pytest.approx(clean.gain, rel=0.05)


def test_bounds_and_unidentified_parameters_are_reported():
    slow = fit_models(Likelihood(participant({"gain": 900, "sigma": 0.2, "non_decision_s": 1.4}, 0)), ["A"])["A"]
    assert "non_decision_s" in slow.at_bound
    few = participant(TYPICAL_AV, 0).query("distance_m == 20 and deceleration_mps2 == 0.7 and wait_s == 2.5")
    assert fit_models(Likelihood(few), ["AL"])["AL"].not_identified


def test_sessions_pool_catch_trials_count_on_request_and_too_few_trials_are_named(study):
    trials = load_sessions(study).query("task == 'looming'")
    pooled = pd.concat([trials.assign(participant="both"), trials.head(18).assign(participant="brief")])
    with pytest.warns(DataWarning, match="brief"):
        results = looming.fit(pooled, "A", include_catch=True)
    assert list(results.tables["looming_fits"]["trials"]) == [480]
    catch = results.tables["looming_trial_likelihoods"].query("outcome == 'correct_rejection'")
    rate = results.tables["looming_false_alarms"].set_index("model").loc["A", "false_alarm_rate"]
    assert np.exp(catch["log_likelihood_A"]).mean() == pytest.approx(0.99 * (1 - rate), abs=1e-3)
    with pytest.raises(UserError, match="nothing to fit"):
        looming.fit(trials.head(16))


def test_the_anova_agrees_with_statsmodels():
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    from analysis.looming.statistics import expansion_rate_anova, hits_of

    hits = hits_of(
        pd.concat([participant(TYPICAL_AV | {"gain": 700 + 200 * i}, i) for i in range(4)], ignore_index=True)
    )
    hits = hits.assign(block=np.random.default_rng(0).integers(1, 4, len(hits)))
    ours = expansion_rate_anova(hits).set_index("term")
    names = {
        "participant": "participant",
        "distance": "distance_m",
        "deceleration": "deceleration_mps2",
        "block": "block",
        "wait": "wait_s",
    }
    theirs = anova_lm(ols(f"log_rate ~ ({' + '.join(f'C({c}, Sum)' for c in names.values())})**2", hits).fit(), typ=3)
    for term, (a, b) in {
        "distance × wait": ("distance_m", "wait_s"),
        "block × participant": ("participant", "block"),
    }.items():
        assert ours.loc[term, "F"] == pytest.approx(theirs.loc[f"C({a}, Sum):C({b}, Sum)", "F"])
    assert ours.loc["participant", "F"] == pytest.approx(theirs.loc["C(participant, Sum)", "F"])
    # Main effects weight participants by their trials, where type III sums weight them equally.
    assert ours.loc["distance", "F_residual"] == pytest.approx(theirs.loc["C(distance_m, Sum)", "F"], rel=0.02)
    assert (ours.loc["distance", "df_error"], ours.loc["distance", "df_error_residual"]) == (
        3,
        theirs.loc["Residual", "df"],
    )


def test_grid_bins_hold_the_exact_probabilities_and_the_search_finds_their_best():
    likelihood = Likelihood(participant(TYPICAL_AV, 0))
    design, gains, cvs, shifts_s = (
        Design.of(likelihood),
        np.array([50, 900, 4000.0]),
        np.array([0, 0.04, 0.7]),
        np.array([0.3]),
    )
    table = grid.bin_probabilities(design, Params(0.2), gains, cvs, shifts_s)
    for i, j in np.ndindex(3, 3):
        edges = grid.bin_edges(design.deadlines_s[0])
        cdf = (
            solve(design.stimuli, Params(0.2, gains[i], cvs[j])).cdf(0, np.arange(5)[:, None], edges - 0.3).mean(axis=0)
        )
        bins = np.diff(cdf, prepend=0, append=1)
        assert table[i, j, 0, : len(bins)] == pytest.approx(0.99 * bins + 0.01 / len(bins), abs=4e-3)
    assert grid.bin_counts(likelihood).sum() == 200
    fits = (
        looming.fit(participant(TYPICAL_AV, 0, 2000), "T,A,AV", "grid", jobs=HERE)
        .tables["looming_fits"]
        .set_index("model")
    )
    assert fits.loc["AV", "aic"] < fits.loc["A", "aic"] < fits.loc["T", "aic"]
    assert fits.loc["AV", "gain_cv"] == pytest.approx(0.3, abs=0.05)


def test_abc_summaries_are_hazen_quantiles_with_early_responses_and_misses_at_the_ends():
    times_s = np.random.default_rng(0).uniform(1, 2, (1, 47))
    assert rejection.summarize(times_s, np.array([0, 47]))[0] == pytest.approx(
        np.quantile(times_s, rejection.QUANTILES, method="hazen")
    )
    ends = rejection.summarize(np.array([[-0.2, 1, 1, 1, 1, 1, 1, 1, 1, np.nan]]), np.array([0, 10]))[0]
    assert (ends[0] < -1e5, ends[2], ends[4] > 1e5) == (True, 1, True)


def test_abc_gives_posteriors_and_bayes_factors_whatever_the_number_of_workers():
    trials = pd.concat([participant(TYPICAL_AV, seed) for seed in range(2)])
    one, two = (looming.fit(trials, "T,AV", "abc", draws=25_000, jobs=Jobs(workers)).tables for workers in (1, 2))
    pd.testing.assert_frame_equal(one["looming_posteriors"], two["looming_posteriors"], check_exact=True)
    fits = one["looming_fits"].query("model == 'AV'")
    assert ((fits["gain_low"] < 900) & (fits["gain_high"] > 900) & (fits["gain_high"] < 3500)).all()
    factors = one["looming_bayes_factors"]
    each, group = (
        factors[(factors["epsilon_s"] == 0.5) & ((factors["participant"] == "(group)") == flag)]
        for flag in (False, True)
    )
    assert list(each["bayes_factor"]) == list(each["kept_second"] / each["kept_first"])
    assert group["bayes_factor"].item() == pytest.approx(np.sqrt(each["bayes_factor"].prod()))


def test_a_zero_count_gives_a_bound_rather_than_dropping_the_participant():
    counts = {("a", "T"): 0, ("a", "A"): 8, ("b", "T"): 2, ("b", "A"): 4}
    posteriors = {key: rejection.Posterior(np.full(8, count), pd.DataFrame()) for key, count in counts.items()}
    table = rejection.bayes_factors(posteriors, [("T", "A")]).head(3)
    assert list(table["bayes_factor"]) == pytest.approx([8, 2, 4])
    assert list(table["bound"]) == ["at least", "exact", "at least"]


def test_the_bundled_priors_are_what_the_command_derives(tmp_path):
    assert lab.run("analyze-sessions", "priors", "--models=A", "--out", tmp_path / "p.json").returncode == 0
    derived, bundled = (json.loads(path.read_text())["models"]["A"] for path in (tmp_path / "p.json", priors.BUNDLED))
    assert derived["kept"] == pytest.approx(bundled["kept"], rel=0.01)
    assert priors.load_priors("A", tmp_path / "p.json")["sigma"] == pytest.approx(
        priors.load_priors("A")["sigma"], rel=0.01
    )


def test_recovery_reports_coverage_confusion_and_power(tmp_path):
    results = recover(PROTOCOL, "T,A", trials=[200], repeats=30)
    assert results.tables["recovery"]["coverage"].mean() >= 0.85
    assert np.diag(results.tables["recovery_confusion"].filter(like="picked")).min() > 0.9
    assert results.tables["recovery_power"].query("participants == 10")["power"].min() > 0.95
    results.save(tmp_path)
    assert "SIMULATED" in (tmp_path / "recovery.svg").read_text(encoding="utf-8")
