from fractions import Fraction

import mne
import numpy as np
import pytest
from pyprep import NoisyChannels
from scipy import signal

from analysis.eeg import filters, load_settings
from analysis.eeg.channels import find_cap
from analysis.eeg.ocular import find_components
from analysis.eeg.referencing import Detector, dropouts, interpolation, robust_reference
from protocols.errors import UserError
from tests.eeg.helpers import changed

DEFAULTS = load_settings()
CAP = mne.channels.make_standard_montage("biosemi64").ch_names
EOG = ["EXG1", "EXG2", "EXG3", "EXG4"]


def named(names):
    return mne.io.RawArray(np.zeros((len(names), 10)), mne.create_info(names, 256, "eeg"))


def gain_db(kernel, hz, rate_hz):
    return 20 * np.log10(np.abs(signal.freqz(kernel, worN=np.array(hz, dtype=float), fs=rate_hz)[1]))


@pytest.mark.parametrize("rate_hz", [250, 500, 512])
def test_the_filters_are_the_papers_at_any_rate(rate_hz):
    low, high = (design(DEFAULTS.preprocessing, rate_hz) for design in (filters.lowpass, filters.highpass))
    assert rate_hz != 512 or (len(low), len(high)) == (373, 1857)
    assert gain_db(low, [42, 45], rate_hz) == pytest.approx([0, -6], abs=0.05)
    assert gain_db(low, [48, 50, 60], rate_hz).max() < -59
    assert gain_db(high, [0.27, 1], rate_hz) == pytest.approx([-6, 0], abs=0.3)
    assert high.sum() == pytest.approx(0, abs=1e-12)
    notch = filters.mains_notch(50, rate_hz)
    assert gain_db(notch, [49.9, 50.001, 100.2], rate_hz).max() < -40
    assert gain_db(notch, [0.1, 10, 47], rate_hz) == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("rate_hz", [500, 1000, 1024, 2048])
def test_resampling_in_pieces_keeps_time_and_amplitude_despite_an_offset(rate_hz):
    def wave_uv(t_s):
        return 20 * np.sin(2 * np.pi * 7.3 * t_s)

    raw = mne.io.RawArray(1e-6 * wave_uv(np.arange(70 * rate_hz) / rate_hz)[None] + 0.03, mne.create_info(1, rate_hz))
    ratio = filters.resampling_ratio(rate_hz, 512)
    assert ratio == Fraction(min(rate_hz, 512), rate_hz)
    out = np.empty((1, int(69 * rate_hz * ratio)), dtype=np.float32)
    filters.read_resampled(raw, [0], rate_hz, 70 * rate_hz, ratio, out)
    expected = wave_uv(1 + np.arange(out.shape[1]) / float(rate_hz * ratio)) - wave_uv(1)
    assert np.abs(out[0] - expected)[20:-20].max() < 0.05


def test_a_jump_at_a_pause_does_not_ring():
    values = np.repeat(np.float32([0, 5000]), 3000)
    assert np.abs(filters.apply(filters.highpass(DEFAULTS.preprocessing, 512), values, [0, 3000, 6000])).max() < 0.01


@pytest.fixture(scope="module")
def faulty(ball_truth):
    """Half a minute with a noisy, a loud, a hissing, a flat and two swapped channels."""
    raw = mne.io.read_raw(ball_truth["path"]).crop(0, 31).load_data()
    cap = find_cap(raw, DEFAULTS.channels, "")
    data, generator = raw.get_data(cap.picks[:64]), np.random.default_rng(0)
    data -= data.mean(axis=1, keepdims=True)
    data[CAP.index("Oz")] *= 6
    hiss = mne.filter.filter_data(generator.normal(0, 2e-5, data.shape[1]), 256, 70, None)
    data[CAP.index("FC4")] += hiss
    data[CAP.index("CP4")] = 0
    swapped = [CAP.index("F3"), CAP.index("PO8")]
    data[swapped] = data[swapped[::-1]]
    edges = np.array([0, data.shape[1]])
    data_uv = np.array([filters.apply(filters.mains_notch(60, 256), row, edges) for row in np.float32(1e6 * data)])
    return cap, data_uv, edges


def test_each_test_finds_what_pyprep_finds(faulty):
    cap, data_uv, edges = faulty
    detector, flat = Detector(data_uv, 256, edges, cap.directions, 0), {CAP.index("CP4")}
    weights = interpolation(cap.directions, flat).mean(axis=0)
    found = detector.find(detector.weighted(weights), flat, ransac=True)
    referenced = 1e-6 * (data_uv - weights @ data_uv)
    referenced[list(flat)] = 0
    theirs = NoisyChannels(mne.io.RawArray(referenced, cap.info), random_state=0)
    theirs.find_all_bads()
    assert detector.flat() == flat == set(cap.rows(theirs.bad_by_flat))
    for test, expected in {
        "deviant amplitude": theirs.bad_by_deviation,
        "low correlation": theirs.bad_by_correlation,
        "high-frequency noise": theirs.bad_by_hf_noise,
        "unlike its neighbours": theirs.bad_by_ransac,
    }.items():
        assert expected
        assert {CAP[i] for i in found[test]} == set(expected), test


def test_the_reference_is_mnes_once_the_planted_faults_are_interpolated(faulty):
    cap, data_uv, edges = faulty
    reference = robust_reference(data_uv, 256, edges, cap.directions, {}, True, 0)
    raw = mne.io.RawArray(data_uv.astype(float), cap.info.copy())
    raw.info["bads"] = [CAP[i] for i in reference.bad]
    assert set(raw.info["bads"]) == {"P1", "Oz", "FC4", "CP4", "F3", "PO8"}
    assert np.abs(reference.matrix @ data_uv - raw.interpolate_bads().set_eeg_reference().get_data()).max() < 0.01
    with pytest.raises(UserError, match="too many"):
        robust_reference(data_uv, 256, edges, cap.directions, {"marked as bad": set(range(40))}, True, 0)


def test_a_lead_that_drops_out_is_found_but_a_gap_in_all_is_no_channels_fault():
    data_uv = np.random.default_rng(0).normal(0, 10, (8, 10_000)).astype(np.float32)
    data_uv[3, 500:850], data_uv[:, 4000:5000] = 262_143, 0
    assert dropouts(data_uv, 100) == {3}


def test_ica_takes_out_the_eye_and_leaves_the_rest():
    generator = np.random.default_rng(0)
    sources, mixing = generator.laplace(size=(6, 8000)), generator.normal(size=(12, 6))
    eog = np.array([sources[0], np.zeros(8000)]) + generator.normal(0, 0.5, (2, 8000))
    found = find_components(mixing @ sources, eog, DEFAULTS.ocular, 0)
    assert found.removed == 1
    assert np.std(found.cleaning @ mixing @ sources - mixing[:, 1:] @ sources[1:]) < 0.05 * np.std(mixing @ sources)
    assert find_components(mixing @ sources, eog[1:], DEFAULTS.ocular, 0).removed == 0


def test_other_caps_and_names():
    sockets = named([f"{bank}{number}" for bank in "AB" for number in range(1, 33)] + EOG)
    with pytest.raises(UserError, match=r"channels\.montage"):
        find_cap(sockets, DEFAULTS.channels, "a.bdf")
    assert find_cap(sockets, changed(channels={"montage": "BioSemi64"}).channels, "a.bdf").scalp == CAP
    clinical = named(
        [f"EEG {name}-REF" for name in ("FP1", "FP2", "F3", "F4", "T3", "T4", "CZ", "O1", "O2")] + ["x", "Eye"]
    )
    with pytest.raises(
        UserError, match=r"no channel CPz or Pz .* channels\.cpp.* no channel EXG3 or EXG4.*vertical_eog"
    ):
        find_cap(clinical, DEFAULTS.channels, "a.edf")
    own = {"rename": {"X": "Pz"}, "cpp": ["pz"], "vertical_eog": ["Fp1", "eye"], "horizontal_eog": []}
    cap = find_cap(clinical, changed(channels=own).channels, "a.edf")
    assert (cap.scalp[-1], cap.names[-1], cap.rows(["Fp1", "eye"])) == ("Pz", "Eye", [0, 10])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("onsets:\n  fractoin: 0.3", "line 2.*Did you mean 'fraction'"),
        ("onsets: {window_s: 2}", "beyond epochs.response_s"),
        ("epochs: {baseline_s: [0, -0.2]}", "start first"),
        ("preprocessing: {lowpass_hz: 300}", "half of resample_hz"),
        ("evidence: {model: Q}", "not a model"),
    ],
)
def test_mistakes_in_settings(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_settings(tmp_path / "a.yaml")
