import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import signal

from protocols.loading import BUNDLED, load_protocol
from stimuli.jitter import JitterFilter
from stimuli.kinematics import Approach
from stimuli.tones import synthesize

PROTOCOL = load_protocol("looming").protocol


@pytest.mark.parametrize(
    ("distance_m", "deceleration", "step_s"), [(20, 0.35, 6.76), (20, 0.7, 4.30), (40, 0.35, 11.74), (40, 0.7, 7.86)]
)
def test_trials_expire_within_the_model_step_that_the_authors_give(distance_m, deceleration, step_s):
    assert step_s - 0.02 < Approach(distance_m, deceleration, 1.85).time_of_rate(0.03) <= step_s


@given(st.floats(5, 100), st.floats(0.1, 8), st.floats(0.5, 3), st.floats(0.01, 0.8))
def test_the_expansion_rate_is_the_slope_of_the_angle(distance_m, deceleration, width_m, fraction):
    approach = Approach(distance_m, deceleration, width_m)
    t_s = fraction * approach.contact_s
    before, after = 2 * np.arctan(width_m / 2 / approach.distance_at(t_s + np.array([-1e-5, 1e-5])))
    assert approach.theta_dot_at(t_s) == pytest.approx((after - before) / 2e-5, rel=1e-5)
    assert approach.time_of_rate(approach.theta_dot_at(t_s)) == pytest.approx(t_s, rel=1e-6)
    assert (approach.theta_dot_at(-t_s), approach.distance_at(-t_s)) == (0, distance_m)


@pytest.mark.parametrize("refresh_hz", [60, 144])
@pytest.mark.parametrize(
    ("axis", "order", "band_hz", "stops_hz", "stop_db", "amplitude_m"),
    [("vertical", 7, (0.5, 4), (0.25, 5), 10, 0.01), ("horizontal", 4, (0.05, 0.2), (0.025, 0.5), 20, 0.02)],
)
def test_jitter_has_its_spectrum_and_amplitude(refresh_hz, axis, order, band_hz, stops_hz, stop_db, amplitude_m):
    jitter, generator = JitterFilter(getattr(PROTOCOL.jitter, axis), refresh_hz), np.random.default_rng(0)
    assert jitter.order == order
    traces = np.array([jitter.trace(generator) for _ in range(300)])
    assert traces.shape[1] == 30 * refresh_hz
    assert np.percentile(np.abs(traces), 95, axis=1) == pytest.approx(amplitude_m)
    assert traces[:, :refresh_hz].std() == pytest.approx(
        traces[:, -refresh_hz:].std(), rel=0.12
    )  # steady from the start

    hz, power = signal.welch(jitter.trace(generator, 40_000), refresh_hz, nperseg=round(25 * refresh_hz / stops_hz[0]))
    level_db = 10 * np.log10(power / np.median(power[(hz > band_hz[0]) & (hz < band_hz[1])]))
    noise_db = 1.2  # of the estimate
    assert np.interp(np.geomspace(*band_hz, 9), hz, level_db).min() > -1 - noise_db
    assert np.interp(stops_hz, hz, level_db).max() < -stop_db + noise_db


def test_the_error_tone_is_three_clipped_blips():
    samples = synthesize(PROTOCOL.tones.error, 48_000).reshape(5, 4800)
    assert list(np.abs(samples).max(axis=1)) == [0.5, 0, 0.5, 0, 0.5]
    spectrum = np.abs(np.fft.rfft(samples[0]))
    assert spectrum.argmax() == 33
    assert spectrum[99] > 0.2 * spectrum[33]


def test_the_car_picture_is_its_source_and_twice_the_background():
    import resvg_py

    picture = np.asarray(Image.open(BUNDLED / "pictures" / "car.png"), float)
    drawn = Image.open(io.BytesIO(bytes(resvg_py.svg_to_bytes(svg_path=str(BUNDLED / "pictures" / "car.svg")))))
    assert np.abs(np.asarray(drawn, float) - picture).mean() < 0.1
    assert drawn.getbbox() == (0, 0, 1850, 1430)
    mean = np.average(picture[..., :3].reshape(-1, 3), axis=0, weights=picture[..., 3].ravel())
    assert mean / 2 == pytest.approx(PROTOCOL.background_rgb, abs=0.5)
