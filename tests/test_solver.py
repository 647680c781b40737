import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import synthetic
from analysis.looming import MODELS, predict, response_cdf
from analysis.looming.likelihood import Likelihood
from analysis.looming.models import TYPICAL_AV, Params, prior_ranges
from analysis.looming.scenarios import Scenario
from analysis.looming.simulation import Design, parameter_table, simulate
from analysis.looming.solver import Stimuli, solve
from protocols.errors import DataWarning, UserError
from protocols.loading import load_protocol
from tests import plain
from tests.lab import DATA

CASES = pd.read_csv(DATA / "looming_cases.csv", index_col="case")
CONDITIONS = st.sampled_from([(20, 0.35, 1.5, 6.7), (20, 0.7, 3.5, 4.2), (40, 0.35, 2.5, 11.7)])


@st.composite
def observers(draw, models=MODELS):
    """From the whole of the wide priors, with both ends of each range as likely as its inside."""
    model, params = draw(st.sampled_from(models)), {}
    for name, (low, high) in prior_ranges(model).items():
        share = draw(st.sampled_from([0, 1]) | st.integers(1, 99).map(lambda percent: percent / 100))
        params[name] = low * (high / low) ** share if low else high * share
    del params["non_decision_s"]
    return model, params


@pytest.mark.parametrize("case", CASES.index)
def test_every_reference_row(case):
    reference = pd.read_csv(DATA / "looming_cdf.csv").query("case == @case")
    assert len(reference) == 160
    for condition, rows in reference.groupby(["distance_m", "deceleration_mps2", "wait_s"]):
        cdf = response_cdf(rows["t_s"], CASES.loc[case, "model"], CASES.loc[case].drop("model").to_dict(), *condition)
        assert cdf == pytest.approx(rows["cdf"], abs=2e-4)


@settings(max_examples=60)
@given(observers(), CONDITIONS)
def test_the_solver_agrees_with_a_plain_simulator_across_the_priors(observer, condition):
    (model, params), (distance_m, deceleration, wait_s, until_s) = observer, condition
    t_s, count = plain.step_times(wait_s, until_s), 10_000
    steps = plain.simulate_decisions(
        plain.theta_dot(t_s, distance_m, deceleration), count, np.random.default_rng(0), **params
    )
    simulated = np.cumsum(np.bincount(steps, minlength=len(t_s) + 1))[:-1] / count
    assert np.abs(
        response_cdf(t_s + 0.01, model, params, distance_m, deceleration, wait_s) - simulated
    ).max() < 2 / np.sqrt(count)


@settings(max_examples=25)
@given(observers(("A", "AG", "AL", "AGL")))
def test_the_solver_agrees_closely_with_dense_quadrature(observer):
    model, params = observer[0], observer[1] | {"sigma": max(observer[1]["sigma"], 0.1)}
    t_s = plain.step_times(1.5, 4.2)
    wanted = plain.dense_cdf(plain.theta_dot(t_s, 20, 0.7), **params)
    assert response_cdf(t_s + 0.01, model, params, 20, 0.7, 1.5) == pytest.approx(wanted, abs=3e-4)


def test_the_density_is_the_slope_of_the_cdf_and_keeps_the_mean():
    t_s, steps_s = np.linspace(-1.6, 4, 56_001), plain.step_times(1.5, 4)
    decisions = solve(Stimuli.of([lambda t: plain.theta_dot(t, 20, 0.7)], [4], [1.5]), Params(0.05, 2000))
    density, cdf = decisions.density(0, 0, t_s), decisions.cdf(0, 0, t_s)
    assert np.cumsum(density[1:] + density[:-1]) * 0.5e-4 == pytest.approx(cdf[1:], abs=1e-4)
    masses = np.diff(plain.dense_cdf(plain.theta_dot(steps_s, 20, 0.7), 0.05, 2000), prepend=0)
    assert np.trapezoid(t_s * density, t_s) == pytest.approx(masses @ steps_s, abs=2e-5)


def test_many_waits_at_once_are_each_as_if_alone():
    waits_s, params = np.arange(0.5, 4, 0.5), Params(0.4, 2500, 0.2, 0.0003, 1.0)
    together = solve(Stimuli.of([lambda t: plain.theta_dot(t, 20, 0.7)], [2], waits_s), params)
    alone = [response_cdf(0.7, "AVGL", vars(params), 20, 0.7, wait_s) for wait_s in waits_s]
    assert together.cdf(0, np.arange(len(waits_s)), 0.7) == pytest.approx(alone, abs=1e-4)


def test_the_likelihood_of_all_outcomes_sums_to_one():
    times_s = np.append(np.arange(-2.5, 4, 0.002) + 0.001, np.nan)
    trials = pd.DataFrame(
        {
            "distance_m": 40,
            "deceleration_mps2": 0.35,
            "car_width_m": 1.85,
            "wait_s": 2.5,
            "deadline_s": 4,
            "response_time": times_s,
        }
    )
    chances = np.exp(Likelihood(trials).per_trial(Params(0.35, 200, 0.5, non_decision_s=0.3)))
    assert 0.1 < chances[-1] < 0.9
    assert 0.002 * chances[:-1].sum() + chances[-1] == pytest.approx(1, abs=1e-4)


@settings(max_examples=15)
@given(observers())
def test_the_fast_simulator_agrees_with_the_solver(observer):
    (model, params), design = (
        observer,
        Design.of(Likelihood(synthetic.planned_trials(load_protocol("looming").protocol).assign(response_time=np.nan))),
    )
    times_s = simulate(design, parameter_table(params | {"non_decision_s": 0.3}, 400), np.random.default_rng(0))
    t_s = np.arange(-3.49, 4.2, 0.02)
    for trials, condition in ((slice(50, 60), (20, 0.7, 3.5)), (slice(140, 150), (40, 0.35, 1.5))):
        simulated = (times_s[:, trials].reshape(-1, 1) <= t_s).mean(axis=0)
        assert np.abs(simulated - response_cdf(t_s, model, params | {"non_decision_s": 0.3}, *condition)).max() < 0.035


@pytest.mark.parametrize(
    ("model", "params", "words"),
    [
        ("AX", {}, "not a model"),
        ("A", {"gain": 900}, "needs a value for sigma"),
        ("A", TYPICAL_AV, "has no gain_cv"),
        ("A", {"gian": 1}, "Did you mean 'gain'"),
        ("A", {"gain": 1, "sigma": 0}, "must be from"),
    ],
)
def test_wrong_parameters_are_explained(model, params, words):
    with pytest.raises(UserError, match=words):
        response_cdf([1], model, params)


def test_a_prediction_is_the_same_from_a_formula_and_from_a_table():
    t_s = np.arange(0, 7, 0.1)
    steady = predict("AV", TYPICAL_AV, distance_m=30, deceleration_mps2=0.5).tables["prediction"]
    sampled = predict("AV", TYPICAL_AV, trajectory={"time_s": t_s + 100, "distance_m": 30 - 0.25 * t_s**2}).tables[
        "prediction"
    ]
    assert list(sampled["time_s"]) == pytest.approx(list(steady["time_s"]), abs=1e-3)
    median, fixed = steady.iloc[3], steady.iloc[-1]
    early, by_then = response_cdf([0, median["time_s"]], "AV", TYPICAL_AV, 30, 0.5)
    assert (by_then - early) / (1 - early) == pytest.approx(0.5, abs=1e-3)
    assert median["distance_m"] == pytest.approx(30 - 0.25 * median["time_s"] ** 2, abs=1e-3)
    assert plain.theta_dot(fixed["time_s"], 30, 0.5) == pytest.approx(0.003, rel=1e-3)


@pytest.mark.parametrize("rate_hz", [10, 100, 1000])
@pytest.mark.parametrize(("decimals", "noise_m"), [(3, 0), (2, 0), (1, 0), (9, 0.02)])
def test_rounding_and_noise_in_a_table_do_not_pass_for_looming(rate_hz, decimals, noise_m):
    t_s = np.arange(0, 8, 1 / rate_hz)
    distance_m = np.random.default_rng(0).normal(30 - 0.25 * t_s**2, noise_m).round(decimals)
    steady = predict("AV", TYPICAL_AV, distance_m=30, deceleration_mps2=0.5).tables["prediction"]
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        sampled = predict("AV", TYPICAL_AV, trajectory={"time_s": t_s, "distance_m": distance_m}).tables["prediction"]
    assert list(sampled["time_s"]) == pytest.approx(list(steady["time_s"]), abs=0.05)


def test_a_sudden_approach_in_an_exact_table_stays_sudden():
    t_s = np.arange(0, 8, 0.1)
    scenario = Scenario.from_samples(t_s, (60 - 10 * np.maximum(t_s - 3, 0)).round(), 1.85)
    assert scenario.theta_dot_at(np.array([2.96, 3.04])) == pytest.approx([0, 0.0052], abs=5e-4)


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ({"closing_speed_mps": 10}, "faster"),
        ({"deceleration_mps2": 0.2}, "more slowly"),
        ({"deceleration_mps2": 5, "wait_s": 20}, "wait"),
    ],
)
def test_a_prediction_says_when_it_extrapolates(scenario, words):
    with pytest.warns(DataWarning, match=words):
        assert (
            words
            in predict("AV", TYPICAL_AV, distance_m=100, **scenario)
            .tables["prediction_facts"]
            .loc[0, "outside_fitted_range"]
        )
