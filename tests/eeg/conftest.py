import shutil

import mne
import pytest

from analysis.eeg import simulate_recording
from analysis.eeg.sent import read_session
from tests import lab


def simulated(folder, protocol, participant, seed, trials):
    options = {"protocol": protocol, "participant": participant, "seed": seed, "max-trials": trials, "out": folder}
    done = lab.run("run-session", "--simulate", *(f"--{name}={value}" for name, value in options.items()))
    assert done.returncode == 0, done.stderr
    return read_session(next(folder.glob(f"sub-{participant}/*/beh/*_events.tsv")))


@pytest.fixture(scope="package", autouse=True)
def _quiet_and_apart(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, mne.use_log_level("warning"):
        patch.setenv("COLLISION_LAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="package")
def looming_log(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("looming"), "looming.yaml", "01", 1, 88)


@pytest.fixture(scope="package")
def other_log(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("other"), "looming.yaml", "02", 2, 56)


@pytest.fixture(scope="package")
def ball_log(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("balls"), "two-ball.yaml", "01", 3, 40)


@pytest.fixture(scope="package")
def ball_truth(ball_log):
    truth = simulate_recording(ball_log.path, rate_hz=256, mains_hz=60, bad_channel="P1", duration_s=80)
    yield truth
    shutil.rmtree(truth["path"].parent)
