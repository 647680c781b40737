import json
import shutil

import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.eeg import align, load_settings
from analysis.eeg.alignment import join
from analysis.eeg.photodiode import flash_lags
from analysis.eeg.recordings import open_recordings
from analysis.eeg.sent import FLIP_EVENTS, triggers_file
from protocols.errors import UserError
from tests.eeg.helpers import changed, status_raw

CHANNELS = load_settings().channels
PAIRS = {"onset_eeg_s": "onset", "looming_onset_eeg_s": "looming_onset_s", "response_eeg_s": "press_s"}


def joined(raws, log):
    return join(open_recordings(raws, CHANNELS), log, CHANNELS)


def worst_error_s(trials, truth):
    """A time that should be in no recording counts as infinitely wrong."""
    errors = [
        (trials[got] - truth(trials[logged])).abs().fillna(np.inf)[trials[got].notna()] for got, logged in PAIRS.items()
    ]
    return pd.concat(errors).max()


@given(
    seed=st.integers(0, 2**32 - 1),
    drift_ppm=st.floats(-100, 100),
    start_s=st.floats(-20, 300),
    length_s=st.floats(120, 800),
    lost=st.floats(0, 0.1),
    extras=st.integers(0, 10),
)
def test_every_recorded_trial_is_placed_within_2_ms(looming_log, seed, drift_ppm, start_s, length_s, lost, extras):
    generator, sent = np.random.default_rng(seed), looming_log.events

    def truth(log_s):
        return (log_s - start_s) * (1 + drift_ppm * 1e-6)

    kept = sent[generator.random(len(sent)) >= lost]
    times_s = [*(truth(kept["sent_s"]) + generator.normal(0, 3e-4, len(kept))), *generator.uniform(0, length_s, extras)]
    codes = [*kept["code"], *generator.choice([1, 99, 151, 37], extras)]
    trials = joined(status_raw(times_s, codes, length_s, high_bits=0xFF00), looming_log)
    within = (truth(trials["onset"]) > 0) & (truth(trials["onset"] + trials["duration"]) < length_s)
    assert trials["not_placed"][within].isna().all()
    assert worst_error_s(trials, truth) < 0.002
    assert trials.filter(like="_eeg_s").stack().dropna().between(0, length_s).all()
    assert (trials["not_placed"].notna() == trials.filter(like="_eeg_s").isna().all(axis=1)).all()


@given(seed=st.integers(0, 2**32 - 1), pauses=st.integers(1, 4), marked=st.booleans())
def test_pauses_anywhere_never_misplace_a_trial(looming_log, seed, pauses, marked):
    generator, sent = np.random.default_rng(seed), looming_log.events
    starts_s = 80 + 140 * np.arange(pauses) + generator.uniform(0, 30, pauses)
    lengths_s = generator.uniform(0.05, 40, pauses)

    def truth(log_s):
        into_s = np.asarray(log_s)[:, None] - starts_s
        paused = ((into_s > 0) & (into_s < lengths_s)).any(axis=1)
        return np.where(paused, np.nan, (np.asarray(log_s) - (into_s > 0) @ lengths_s) * (1 + 50e-6))

    kept = sent[(generator.random(len(sent)) >= 0.05) & np.isfinite(truth(sent["sent_s"]))]
    raw = status_raw(truth(kept["sent_s"]), kept["code"], 760, marked_s=truth(starts_s) if marked else ())
    trials = joined(raw, looming_log)
    assert worst_error_s(trials, truth) < 0.002
    onsets_s = trials["onset"].to_numpy()[:, None]
    clear = ((onsets_s < starts_s - 25) | (onsets_s > starts_s + lengths_s + 10)).all(axis=1)
    assert trials["not_placed"][clear].isna().all()
    hits = trials.dropna(subset=["looming_onset_eeg_s", "response_eeg_s"])
    assert np.allclose(hits["response_eeg_s"] - hits["looming_onset_eeg_s"], hits["response_time"], atol=0.001)


@settings(max_examples=25)
@given(seed=st.integers(0, 2**32 - 1), spread_s=st.floats(0.15, 0.6), length_s=st.floats(20, 700), balls=st.booleans())
def test_the_same_schedule_with_other_responses_is_refused(looming_log, ball_log, seed, spread_s, length_s, balls):
    log = ball_log if balls else looming_log
    responses = (log.events["event"] == "response").to_numpy()
    shifts_s = np.cumsum(responses * np.random.default_rng(seed).normal(0, spread_s, len(responses)))
    with pytest.raises(UserError, match="another session"):
        joined(status_raw(log.events["sent_s"] + shifts_s, log.events["code"], length_s), log)


def test_another_session_is_refused_even_beside_the_right_one(looming_log, other_log, ball_log):
    right, wrong, balls = (
        status_raw(g.events["sent_s"], g.events["code"], 500) for g in (looming_log, other_log, ball_log)
    )
    for recordings in ([wrong], [right, wrong]):
        with pytest.raises(UserError, match="another session"):
            align(recordings, looming_log.path)
    with pytest.raises(UserError, match="same trials"):
        align([right, right], looming_log.path)
    with pytest.raises(UserError, match=r"channels\.trigger"):
        align(status_raw([], [], 60), looming_log.path)
    assert set(align([balls, right], looming_log.path)["recording"].dropna()) == {"Raw 2"}


def test_split_files_in_any_order_and_their_report(looming_log):
    sent = looming_log.events
    late = status_raw((sent["sent_s"] - 330) * (1 + 50e-6), sent["code"], 430)
    early = status_raw(sent["sent_s"].drop(sent.index[20]) * (1 + 50e-6), sent["code"].drop(sent.index[20]), 300)
    trials = align([late, early], looming_log.path)
    assert worst_error_s(trials, lambda log_s: (log_s - 330 * (trials["recording"] == "Raw 1")) * (1 + 50e-6)) < 5e-4
    assert trials["not_placed"][trials["onset"].between(301, 320)].str.contains("outside").all()
    first, second = trials.attrs["alignment"]
    assert (first["recording"], first["missing"], second["missing"]) == ("Raw 2", 1, 0)
    assert second["drift_ppm"] == pytest.approx(50, abs=1)
    assert second["residual_max_s"] < 0.001


def test_a_resumed_session_has_a_clock_for_each_run(looming_log, tmp_path):
    shutil.copytree(looming_log.path.parents[3], tmp_path / "data")
    events = tmp_path / "data" / looming_log.path.relative_to(looming_log.path.parents[3])
    cut_s, sent = looming_log.trials["onset"][40] - 1, looming_log.events
    sidecar = json.loads(events.with_suffix(".json").read_text())
    sidecar["Runs"].append({"FirstTrial": 41, "StartsAtS": cut_s})
    events.with_suffix(".json").write_text(json.dumps(sidecar))

    def truth(log_s):
        return log_s + 123.456 * (log_s > cut_s)

    crashed = sent[sent["trial"] == 41][:2]  # recorded but never logged, and then run again
    raw = status_raw([*truth(sent["sent_s"]), *crashed["sent_s"]], [*sent["code"], *crashed["code"]], 900)
    trials = align(raw, events)
    assert trials["not_placed"].isna().all()
    assert worst_error_s(trials, truth) < 5e-4
    assert [piece["run"] for piece in trials.attrs["alignment"]] == [1, 2]


def test_response_times_come_from_the_keys_not_from_late_pulses(looming_log, tmp_path):
    events = shutil.copy(looming_log.path, tmp_path)
    sent = pd.read_table(triggers_file(looming_log.path))
    sent["sent_s"] += 0.018 * (sent["event"] == "response")
    with pytest.raises(UserError, match=r"triggers\.tsv is missing"):
        align(status_raw([], [], 10), events)
    sent.to_csv(tmp_path / triggers_file(looming_log.path).name, sep="\t", index=False, na_rep="n/a")
    trials = align(status_raw(sent["sent_s"], sent["code"], 760), events)
    assert trials["response_eeg_s"].notna().sum() == trials["press_s"].notna().sum()
    assert worst_error_s(trials, lambda log_s: log_s) < 5e-4


@pytest.mark.parametrize(
    "bend", [lambda t: 0.004 * np.sin(t / 110), lambda t: -0.005 * (t > 350)], ids=["slew", "step"]
)
def test_a_clock_that_does_not_drift_steadily_is_followed(looming_log, bend):
    sent = looming_log.events
    trials = joined(status_raw(sent["sent_s"] + bend(sent["sent_s"]), sent["code"], 760), looming_log)
    assert worst_error_s(trials[(trials["onset"] - 350).abs() > 15], lambda log_s: log_s + bend(log_s)) < 0.002
    assert not trials.attrs["alignment"][0]["steady_drift"]


def test_both_balls_are_placed_and_the_display_lag_is_corrected(ball_log, ball_truth):
    def truth(log_s):
        return (log_s - ball_truth["first_sample_at_log_s"]) * (1 + ball_truth["drift_ppm"] * 1e-6)

    trials = align(ball_truth["path"], ball_log.path).dropna(subset="recording")
    presses_s = ball_log.events.query("code == 42").set_index("trial")["event_s"]
    assert len(trials) > 8
    assert np.allclose(trials["response2_eeg_s"], truth(presses_s[trials["trial"]]), rtol=0, atol=0.001)
    assert np.allclose(trials["occlusion_eeg_s"], truth(trials["occlusion_s"]) + 0.012, rtol=0, atol=0.002)
    plain = align(ball_truth["path"], ball_log.path, changed(channels={"photodiode": None})).dropna(subset="recording")
    assert np.allclose(plain["occlusion_eeg_s"], truth(plain["occlusion_s"]), rtol=0, atol=0.001)
    with pytest.raises(UserError, match="no regular flash"):
        align(ball_truth["path"], ball_log.path, changed(channels={"photodiode": "Cz"}))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_photodiode_of_either_polarity(looming_log, sign):
    flips_s = looming_log.events["event_s"][looming_log.events["event"].isin(FLIP_EVENTS)].to_numpy()[:40]
    light = status_raw(flips_s + 0.031, [200] * 40, 200, pulse_s=0.05).get_data()[0]
    coupled = mne.filter.filter_data(light, 1024, 3, None, method="iir", phase="forward")
    lags_s = flash_lags(sign * coupled + np.random.default_rng(0).normal(0, 2, len(light)), 1024, flips_s)
    assert np.median(lags_s) == pytest.approx(0.031, abs=5e-4)
