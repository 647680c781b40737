"""What is really in the frame buffer of a 53 cm, 1920 px screen."""

import json

import numpy as np
import pytest
from PIL import Image

from tests import lab


@pytest.fixture(scope="module")
def seen(screen):
    done = lab.run("python", "-m", "tests.readback", env=screen.env, cwd=lab.ROOT)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize(("distance", "width_px"), [("20", 335.1), ("40", 167.5)])
def test_the_car_has_its_size_and_grows_smoothly(seen, distance, width_px):
    car = seen["car"][distance]
    assert car["width_px"] == pytest.approx(width_px, abs=0.06)
    assert car["sd_px"] < 0.01
    assert car["backward_steps"] == seen["car"]["slowest_backward_steps"] == 0
    assert car["sd_with_jitter_px"] < 0.01
    assert car["shift_error_px"] < 0.03


def test_the_dot_is_six_pixels_central_and_on_top(seen):
    dot = seen["car"]["dot"]
    assert dot["diameter_px"] == pytest.approx(6.0, abs=0.05)
    assert dot["centre_px"] == pytest.approx(0, abs=0.02)
    assert dot["on_top"] == pytest.approx([255, 0, 0], abs=2)
    assert seen["car"]["background"] == [59, 57, 56]


def test_the_field_is_true_to_the_centimetre(seen):
    assert seen["balls"]["field_cm"] == pytest.approx([30, 15], abs=0.005)
    assert seen["balls"]["occluder_cm"] == pytest.approx([18, 8], abs=0.005)
    assert seen["balls"]["line_cm"] == pytest.approx([5, 0.3], abs=0.005)


def test_balls_move_evenly_and_are_hidden_on_the_marked_frame(seen):
    assert seen["balls"]["visible_s"] == 1.5
    assert sorted(ball["track_cm"] for ball in seen["balls"]["balls"]) == pytest.approx([-2, 2], abs=0.005)
    for ball, speed_cmps in zip(seen["balls"]["balls"], (6, 2), strict=True):
        assert ball["speed_cmps"] == pytest.approx(speed_cmps, abs=0.002)
        assert ball["diameter_cm"] == pytest.approx(1, abs=0.005)
        assert ball["wobble_px"] < 0.01
        assert ball["area_sd"] < 0.001
        assert ball["meets_occluder_s"] == pytest.approx(1.5, abs=0.002)
        assert ball["first_covered_s"] == pytest.approx(1.5, abs=1.01 / 60)
        assert ball["left_over_px"] == 0


@pytest.mark.parametrize(("task", "ending"), [("looming", "gif"), ("twoball", "mp4")])
def test_a_replay_shows_the_logged_trial(screen, study, tmp_path, task, ending):
    import imageio_ffmpeg

    events, out = lab.log_file(study, "events.tsv", task), tmp_path / f"film.{ending}"
    trial = lab.log_table(study, "events", task).iloc[1]
    done = lab.run("replay-trial", events, "--trial=2", "--out", out, "--width-px=480", env=screen.env)
    assert done.returncode == 0, done.stderr
    if ending == "mp4":
        assert imageio_ffmpeg.count_frames_and_secs(out)[1] == pytest.approx(2 + trial["duration"] + 0.5, abs=0.05)
        return
    with Image.open(out) as film:
        widths = []
        for index in range(film.n_frames):
            film.seek(index)
            widths.append((np.abs(np.asarray(film.convert("L"), float)[:230] - 58) > 25).any(axis=0).sum())
    car = [width for width in widths if width > 10]
    assert car[0] == pytest.approx(480 / 53 * 185 / trial["distance_m"], abs=2.5)
    assert car[-1] > car[0]
