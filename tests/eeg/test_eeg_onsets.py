from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.anova import AnovaRM

from analysis.eeg import erps, joint, load_settings, onsets
from analysis.eeg.models import FIT_COLUMNS, evidence_traces, onset_trials
from analysis.jobs import Jobs
from analysis.looming.fitting import fit_models
from analysis.looming.likelihood import Likelihood
from analysis.looming.models import TYPICAL_AV, Params
from analysis.looming.simulation import Design, parameter_table, simulate_evidence

DEFAULTS = load_settings()
TIMES_S = erps.epoch_times(DEFAULTS.epochs.response_s)


def ramps(people=("a",), each=12, peak_uv=10.0, rise_s=0.5, noise_uv=0.01):
    generator = np.random.default_rng(0)
    rows = [(name, distance_m, 0.7, 1.85) for name in people for distance_m in (20, 40) for _ in range(each)]
    trials = pd.DataFrame(rows, columns=["participant", "distance_m", "deceleration_mps2", "car_width_m"])
    trials["seen_response_s"] = generator.uniform(1, 2, len(trials))
    shape = np.clip(1 + TIMES_S / np.reshape(rise_s, (-1, 1)), 0, None)
    values = np.reshape(peak_uv, (-1, 1)) * shape + generator.normal(0, noise_uv, (len(trials), len(TIMES_S)))
    return trials, erps.Signal(TIMES_S, values)


def test_the_onset_is_the_last_sample_below_the_fraction_and_the_slowest_trials_are_dropped():
    trials, signal = ramps()
    groups, people = onsets.find_onsets(trials, signal, DEFAULTS.onsets)
    assert list(groups["relative_onset_s"]) == pytest.approx([-0.36] * 4)  # the ramp passes 30% at −0.35 s
    fastest = np.sort(trials["seen_response_s"][:12])
    assert list(groups["onset_s"][:2]) == pytest.approx([fastest[:5].mean() - 0.36, fastest[5:10].mean() - 0.36])
    assert groups["used"].all()
    assert people["no_onsets"].isna().all()


@pytest.mark.parametrize(
    ("options", "invalid", "reason"),
    [
        ({"peak_uv": 1.9}, "not above 2", "no group"),
        ({"rise_s": 3}, "no onset within", "no group"),
        ({"peak_uv": np.repeat([10, 1], 12)}, "not above 2", "no group"),
        ({"peak_uv": 0, "noise_uv": 5, "each": 100}, "not above 2", "no clear CPP"),
    ],
)
def test_what_gives_no_onsets(options, invalid, reason):
    groups, people = onsets.find_onsets(*ramps(**options), DEFAULTS.onsets)
    assert groups["invalid"].str.contains(invalid).any()
    assert reason in people["no_onsets"][0]
    assert not groups["used"].any()


def test_an_effect_of_condition_is_found_and_resampled_at_both_levels():
    trials, signal = ramps("abcd", 30, rise_s=np.tile(np.repeat([0.3, 0.5], 30), 4), noise_uv=1)
    used = onsets.find_onsets(trials, signal, DEFAULTS.onsets)[0].query("used").reset_index(drop=True)
    used = used.drop(index=[0, 1, 7, 20]).reset_index(drop=True)
    assert np.ptp(onsets.condition_means(used)["relative_onset_s"]) == pytest.approx(0.14, abs=0.02)
    assert onsets.onset_anova(used)["p"].item() < 0.001
    cells = [
        [c.to_numpy() for _, c in own.groupby("distance_m")["relative_onset_s"]]
        for _, own in used.groupby("participant")
    ]
    generator = np.random.default_rng(1)
    plain = [
        np.ptp(
            np.mean([[generator.choice(c, len(c)).mean() for c in cells[i]] for i in generator.integers(4, size=4)], 0)
        )
        for _ in range(2000)
    ]
    ours = onsets.largest_differences(used, 20_000, 0)
    assert np.mean(ours) == pytest.approx(np.mean(plain), abs=0.001)
    assert np.std(ours) == pytest.approx(np.std(plain), rel=0.06)


def test_the_running_anova_is_a_repeated_measures_anova():
    trials, signal = ramps("abcde", peak_uv=np.tile(np.repeat([8, 10], 12), 5), noise_uv=2)
    table = erps.running_anova(trials, signal, DEFAULTS).set_index("time_s")
    assert np.diff(table.index) == pytest.approx(0.02)
    values = trials.assign(erp=signal.at([-0.1])[:, 0])
    expected = AnovaRM(values, "erp", "participant", ["distance_m"], aggregate_func="mean").fit().anova_table
    assert tuple(table.loc[-0.1, ["F", "p"]]) == pytest.approx(tuple(expected.iloc[0][["F Value", "Pr > F"]]))


def test_an_onset_weighs_as_much_as_five_early_responses(looming_log):
    trials = looming_log.trials.query("trial_type == 'looming' and outcome == 'hit'").reset_index(drop=True)[:7]
    trials.loc[5, ["outcome", "response_time"]], trials.loc[6, ["outcome", "response_time"]] = (
        ("early", -0.5),
        ("miss", np.nan),
    )
    used = pd.DataFrame({"members": [np.arange(5)], "onset_s": 1.1, "relative_onset_s": -0.2})
    table = onset_trials(used, trials, trials)
    assert list(table["response_time"]) == pytest.approx([1.1] * 5 + [-0.7, np.nan], nan_ok=True)
    assert list(table["wait_s"]) == list(trials["wait_s"])


def test_evidence_meets_the_bound_a_motor_delay_before_the_response(looming_log):
    trials = looming_log.trials.query("trial_type == 'looming'")
    delay_s = 0.7 * fit_models(Likelihood(trials), ["AV"])["AV"].params.non_decision_s
    for _, rows in evidence_traces(trials, DEFAULTS, Jobs(1)).groupby(["distance_m", "deceleration_mps2"]):
        assert np.interp(-delay_s, rows["time_s"], rows["evidence"]) == pytest.approx(1, abs=0.04)
        assert np.interp(-delay_s - 0.3, rows["time_s"], rows["second_stage_s"]) < 0.02
        assert np.interp(0, rows["time_s"], rows["second_stage_s"]) == pytest.approx(delay_s, abs=0.05)


def test_the_joint_summaries_treat_model_evidence_as_they_would_an_erp(looming_log):
    trials = looming_log.trials.query("trial_type == 'looming'")[FIT_COLUMNS]
    design, table = Design.of(Likelihood(trials)), parameter_table(asdict(Params(**TYPICAL_AV)))
    _, responses_s, evidence = (each[0] for each in next(simulate_evidence(design, table, np.random.default_rng(0), 0)))
    brain_s = 0.02 * (np.arange(len(evidence)) + 1 - design.stimuli.onset_step) + 0.3 * TYPICAL_AV["non_decision_s"]
    hit = (responses_s > 0) & np.isfinite(responses_s)
    values = [
        np.interp(response_s + TIMES_S, brain_s, trace) - np.interp(np.linspace(-0.18, 0, 10), brain_s, trace).mean()
        for response_s, trace in zip(responses_s[hit], evidence.T[hit], strict=True)
    ]
    kept = trials.sort_values(FIT_COLUMNS[:3])[hit]
    expected = joint.observed_ratios(kept, erps.Signal(TIMES_S, np.array(values)), DEFAULTS)
    assert joint.summaries(DEFAULTS, design, table, np.random.default_rng(0))[0, -4:] == pytest.approx(
        expected, abs=0.02
    )
    assert joint.observed_ratios(kept, erps.Signal(TIMES_S, -np.array(values)), DEFAULTS) is None
