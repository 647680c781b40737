import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.eeg import align, epochs, read_events
from analysis.eeg.markers import pulses
from protocols.errors import DataWarning, UserError
from tests import lab
from tests.eeg.helpers import changed, stream_header, write_xdf

SHARED = lab.ROOT / "../shared/recordings"
BRAINVISION = [(486, 253), (496, 255), (1769, 254), (1779, 255), (3252, 254), (3262, 255), (4935, 253), (4945, 255)]
BRAINVISION += [(5999, 255), (6619, 254), (6629, 255)]
ONE_SAMPLE = [(242, 4), (310, 2), *((sample, 1) for sample in (952, 1606, 2249, 2900, 3537, 4162, 4790))]


@pytest.mark.skipif(not SHARED.is_dir(), reason="other people's recordings are not here")
@pytest.mark.parametrize(
    ("name", "rate_hz", "expected"),
    [
        ("mne/test.bdf", 2048, [(589, 128)]),
        ("mne/test_bdf_stim_channel.bdf", 500, ONE_SAMPLE),
        ("mne/test.vhdr", 1000, BRAINVISION),
        ("mne/testv2.vhdr", 1000, BRAINVISION),
        ("xdf/minimal.xdf", 10, []),
        ("xdf/empty_streams.xdf", 1, []),
        ("xdf/clock_resets.xdf", 100, []),
    ],
)
def test_codes_in_other_peoples_files(name, rate_hz, expected):
    events = read_events(SHARED / name).dropna(subset="code")
    assert [(round(row.time_s * rate_hz), row.code) for row in events.itertuples()] == expected


@pytest.mark.skipif(not SHARED.is_dir(), reason="other people's recordings are not here")
def test_text_markers_in_other_peoples_xdf_files():
    minimal = read_events(SHARED / "xdf/minimal.xdf")
    assert list(minimal["text"][1:5]) == ["Hello", "World", "from", "LSL"]
    assert np.allclose(minimal["time_s"][1:5], [0.2, 0.3, 0.4, 0.5])
    resets = read_events(SHARED / "xdf/clock_resets.xdf")
    assert (len(resets), *resets["text"][:3]) == (175, "XXX", "Test", "Blah")
    assert resets["time_s"].is_monotonic_increasing


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([65280, 65482, 65482, 65280], [(1, 202)]),
        ([0, 151, 151, 1, 1, 0], [(1, 151), (3, 1)]),
        ([0, 128, 151, 151, 23, 0], [(1, 151)]),
        ([0, 99, 99, 103, 101, 101, 0], [(1, 99), (3, 101)]),
        ([0, 151, 1, 0, 1, 0], [(1, 151), (2, 1), (4, 1)]),
        ([7, 7, 0, 1 << 16, 0], []),
    ],
)
def test_pulses(values, expected):
    assert list(zip(*pulses(np.array(values)), strict=True)) == expected


@given(st.lists(st.tuples(st.integers(1, 255), st.integers(2, 9), st.integers(0, 4)), max_size=20), st.integers(0, 255))
def test_any_train_of_pulses_comes_back(train, high):
    values, expected = [0], []
    for code, length, gap in train:
        values += [0] * max(gap, values[-1] == code)
        expected.append((len(values), code))
        values += [code] * length
    assert list(zip(*pulses(np.array(values) | high << 8), strict=True)) == expected


@pytest.mark.parametrize("name", ["a.vhdr", "a.edf", "a.set", "a_raw.fif"])
def test_every_format_gives_the_same_trials(ball_log, tmp_path, name):
    sent = ball_log.events[ball_log.events["sent_s"] < 95]
    info = mne.create_info(["Cz", "Pz"], 500, "eeg")
    raw = mne.io.RawArray(np.random.default_rng(0).normal(0, 1e-5, (2, 50_000)), info, first_samp=777 * ("fif" in name))
    raw.set_annotations(
        mne.Annotations(np.ceil(sent["sent_s"] * 500) / 500, 0, [f"Stimulus/S{c:3}" for c in sent["code"]])
    )
    raw.save(tmp_path / name) if "fif" in name else raw.export(tmp_path / name, verbose="error")
    trials = align(tmp_path / name, ball_log.path).dropna(subset="recording")
    assert len(trials) >= (ball_log.trials["onset"] < 80).sum()
    assert np.allclose(trials["occlusion_eeg_s"], trials["occlusion_s"], rtol=0, atol=0.002)


def our_lsl_stream(log):
    """A session's markers as they leave the product's own outlet."""
    import pylsl

    from experiment.devices.base import Mark
    from experiment.devices.clock import RealClock
    from experiment.devices.lsl import LslLine
    from experiment.devices.triggers import Trigger
    from experiment.rig import TriggerDevice

    line = LslLine(TriggerDevice(device="lsl", name="EegTest"), RealClock())
    inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", "EegTest", timeout=20)[0])
    inlet.open_stream(20)
    for row in log.events.itertuples():
        line.send(Trigger(line.label, Mark(row.code, row.event), row.event_s), True)
    values, stamps_s = zip(*(inlet.pull_sample(20) for _ in range(len(log.events))), strict=True)
    header = inlet.info(20).as_xml()
    inlet.close_stream()
    return (header, np.array(stamps_s), np.array(values, dtype="<i4")), line.offset_s


@pytest.mark.parametrize("lost_s", [0, 0.1, 7])
def test_an_xdf_with_our_markers_a_mirror_a_phantom_and_lost_samples(ball_log, tmp_path, lost_s):
    (header, stamps_s, codes), offset_s = our_lsl_stream(ball_log)
    generator = np.random.default_rng(0)
    log_s = np.arange(0.4, ball_log.events["event_s"].max() + 2, 1 / 250.01)
    log_s = log_s[(log_s < 130) | (log_s >= 130 + lost_s)]
    eeg = stream_header("Amp", "EEG", 2, 250, "float32", ["Cz", "Pz"])
    streams = [
        (stream_header("Box", "Markers", 1, 0, "int32"), stamps_s + generator.uniform(0.003, 0.012, len(codes)), codes),
        (header, np.append(stamps_s, stamps_s[-1] + 500), np.vstack([codes, codes[:1]])),
        (eeg, log_s + offset_s + generator.normal(0, 0.002, len(log_s)), np.zeros((len(log_s), 2), "<f4")),
    ]
    path = write_xdf(tmp_path / "a.xdf", streams)
    trials = align(path, ball_log.path)
    assert {piece["channel"] for piece in trials.attrs["alignment"]} == {"EegTest (stream 2)"}
    assert trials["not_placed"][(trials["onset"] - 130).abs() > 20 * bool(lost_s)].isna().all()
    placed = trials.dropna(subset="recording")
    true_s = np.interp(placed["occlusion_s"], log_s, np.arange(len(log_s)) / 250)
    assert np.allclose(placed["occlusion_eeg_s"], true_s, rtol=0, atol=0.001)
    if not lost_s:
        assert list(read_events(path).query("channel == 'EegTest (stream 2)'")["code"]) == list(ball_log.events["code"])
        alone = align(write_xdf(tmp_path / "b.xdf", streams[1:2]), ball_log.path)
        assert np.allclose(alone["occlusion_eeg_s"], alone["occlusion_s"] + offset_s, rtol=0, atol=1e-4)


def test_files_that_cannot_be_used_say_why(tmp_path):
    (tmp_path / "cut.bdf").write_bytes(b"\xffBIOSEMI")
    (tmp_path / "gaps.edf").write_bytes(b" " * 192 + b"EDF+D")
    (tmp_path / "a.txt").touch()
    for name, message in {
        "cut.bdf": "cannot be read",
        "gaps.edf": "discontinuous",
        "a.txt": "Name a",
        "no.bdf": "no rec",
    }.items():
        with pytest.raises(UserError, match=message):
            read_events(tmp_path / name)


def test_epochs_carry_the_trials_and_are_locked_to_the_seen_stimulus(ball_log, ball_truth):
    with pytest.warns(DataWarning, match="not recorded whole"):
        found = epochs(ball_truth["path"], ball_log.path, tmin_s=-0.1, tmax_s=0.3)
    light = found.get_data("Photodiode")[:, 0].mean(axis=0)
    assert abs(found.times[np.argmax(light > (light.max() + light.min()) / 2)]) <= 1 / 256
    assert list(found.metadata["ideal_ttc2_s"]) == list(ball_log.trials["ideal_ttc2_s"][: len(found)])
    assert found.get_channel_types().count("eeg") == len(found.get_montage().ch_names) == 64
    with pytest.raises(UserError, match="Did you mean 'response'"):
        epochs(ball_truth["path"], ball_log.path, "respons")


def test_preprocessed_epochs_with_another_mains_frequency(ball_log, ball_truth):
    chosen = changed(preprocessing={"mains_hz": 60, "lowpass_hz": 100, "resample_hz": 250})
    with pytest.warns(DataWarning, match="not recorded whole"):
        found = epochs(ball_truth["path"], ball_log.path, "response", -1, 1, preprocessed=True, settings=chosen)
    values = found.get_data("eeg")
    assert found.info["sfreq"] == 250
    assert "P1" in found.info["description"]
    assert np.abs(values.mean(axis=1)).max() < 1e-10
    assert np.abs((values * np.exp(2j * np.pi * 60 * found.times)).mean(axis=2)).mean() < 0.1e-6
    assert abs(found.times[values[:, found.ch_names.index("Pz")].mean(axis=0).argmax()]) < 0.1


@pytest.mark.filterwarnings("ignore:These trials were not recorded whole")
@pytest.mark.parametrize("preprocessed", [False, True])
def test_split_files_give_the_epochs_of_the_whole(ball_log, ball_truth, tmp_path, preprocessed):
    raw, parts = mne.io.read_raw(ball_truth["path"]), [tmp_path / "b_raw.fif", tmp_path / "a_raw.fif"]
    raw.copy().crop(42).save(parts[0])
    raw.copy().crop(0, 40).save(parts[1])
    chosen = changed(preprocessing={"ransac": False}, channels={"photodiode": None, "bad": ["Fp1", "Fpz", "Fp2"]})
    whole, split = (
        epochs(each, ball_log.path, "response", -0.5, 0.5, preprocessed=preprocessed, settings=chosen)
        for each in (raw, parts)
    )
    assert split.metadata["recording"].nunique() == 2
    rows = pd.Index(whole.metadata["trial"]).get_indexer(split.metadata["trial"])
    for ours, expected in zip(split.get_data("Pz")[:, 0], whole.get_data("Pz")[rows, 0], strict=True):
        assert np.corrcoef(ours, expected)[0, 1] > 0.9  # an event may be rounded to the next sample
