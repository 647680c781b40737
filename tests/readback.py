"""Draws in a real window and measures what is read back from it. Run as a script, it prints the measurements."""

import ctypes
import json

import numpy as np

from experiment.devices.clock import RealClock
from experiment.devices.display import WindowDisplay
from experiment.rig import ScreenSettings
from experiment.tasks import TASKS
from protocols.balls import BallProtocol
from protocols.loading import load_protocol
from stimuli.kinematics import Approach
from stimuli.looming import LoomingView


def shot(display, scene, half_width=960, half_height=540):
    """The middle of the frame buffer, top row first."""
    from pyglet import gl

    display.window.clearBuffer()
    display.draw(scene)
    pixels = np.empty((2 * half_height, 2 * half_width, 4), np.uint8)
    box = 960 - half_width, 540 - half_height, 2 * half_width, 2 * half_height
    gl.glReadBuffer(gl.GL_BACK)
    gl.glReadPixels(*box, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, pixels.ctypes.data_as(ctypes.c_void_p))
    return pixels[::-1, :, :3].astype(float)


def moments(weights, axis=0):
    """The centre, from the middle of the picture, and the SD, along x (axis 0) or down y (axis 1)."""
    profile = weights.sum(axis=axis)
    x = np.arange(len(profile)) + 0.5 - len(profile) / 2
    centre = profile @ x / profile.sum()
    return centre, np.sqrt(profile @ (x - centre) ** 2 / profile.sum())


def measure_car(display):
    from PIL import Image

    file = load_protocol("looming.yaml")
    task, view, px_per_cm = TASKS["looming"](file, display.screen), LoomingView(file.protocol), display.screen.px_per_cm
    display.load(task.pictures, file.protocol.background_rgb)
    background = np.sum(file.protocol.background_rgb)
    # The car's width is the SD of its light, in proportion to that of the picture that it was drawn from.
    source = np.asarray(Image.open(task.files["picture"]), float)
    light = (source[..., :3].sum(axis=2) - background) * source[..., 3] / 255
    width_per_sd = source.shape[1] / moments(light)[1]
    found = {}
    for start_m in (20, 40):
        start_px = 100 * 1.85 / start_m * px_per_cm
        asked = start_px + 0.02 * np.arange(126)
        jitter = np.random.default_rng(0).normal(0, 0.01, (126, 2))

        def widths(offsets, asked=asked, start_m=start_m, start_px=start_px):
            scenes = [
                view.with_car(start_m, start_m * start_px / px, *xy)[:1] for px, xy in zip(asked, offsets, strict=True)
            ]
            return np.array([moments(shot(display, s, 200, 160).sum(axis=2) - background) for s in scenes]).T

        (centres, still), (moved, shaken) = widths(0 * jitter), widths(jitter)
        still, shaken = still * width_per_sd, shaken * width_per_sd
        first = shot(display, view.with_car(start_m, start_m, 0, 0)[:1], 200, 160)
        found[start_m] = {
            # Blur adds to the SD, but not to the amount of light, which goes with the square of the width.
            "width_px": source.shape[1] * np.sqrt((first.sum(axis=2) - background).sum() / light.sum()),
            "sd_px": np.std(still - asked),
            "backward_steps": int((np.diff(still) < 0).sum()),
            "sd_with_jitter_px": np.std(shaken - asked),
            "shift_error_px": np.abs(moved - centres + jitter[:, 0] / 1.85 * asked).max(),
        }
    # The slowest real approach, frame by frame from one second after onset.
    distances_m = Approach(40, 0.35, 1.85).distance_at(1 + np.arange(60) / 60)
    sds = [
        moments(shot(display, view.with_car(40, d, 0, 0)[:1], 200, 160).sum(axis=2) - background)[1]
        for d in distances_m
    ]
    found["slowest_backward_steps"] = int((np.diff(sds) < 0).sum())
    plain, over_car = (shot(display, scene, 20, 20) for scene in (view.fixation, view.with_car(20, 20, 0.05, 0.05)))
    red = (plain[..., 0] - 59) / (255 - 59)
    found["dot"] = {
        "diameter_px": np.sqrt(red.sum() * 4 / np.pi),
        "centre_px": moments(red)[0],
        "on_top": list(over_car[20, 20]),
    }
    found["background"] = list(plain[0, 0])
    return found


def measure_balls(display):
    file = load_protocol("two-ball.yaml")
    protocol, px_per_cm = file.protocol, display.screen.px_per_cm
    assert isinstance(protocol, BallProtocol)
    task = TASKS["balls"](file, display.screen)
    display.load(task.pictures, protocol.background_rgb)
    design = next(
        d for d in protocol.ordered_blocks()[1].trials if [b.speed_cmps for b in d.balls] == [6, 2] and d.line_cm == 5
    )
    trial, frames = task.trial(design, 0, None), []
    while (frame := trial.step(len(frames) / 60, (len(frames) - 1) / 60, ())) and len(frames) < 270:
        frames.append(frame)
    motion, occlusion = (
        next(i for i, f in enumerate(frames) if f.marks and f.marks[0].event == e) for e in ("motion", "occlusion")
    )
    empty = shot(display, tuple(s for s in frames[motion].scene if not hasattr(s, "picture")))
    found = {"visible_s": (occlusion - motion) / 60, "balls": []}
    across, down = empty[540], empty[:, 960 + 400]
    line = (across[:, 0] - across[:, 1]) / 230
    found["field_cm"] = [
        (empty[540 - 200, :, 1] - 30).sum() / 170 / px_per_cm,
        (empty[:, 500, 1] - 30).sum() / 170 / px_per_cm,
    ]
    occluder_left = (across[480:1000, 1] - 80).sum() / 120 + 480 - 960
    found["occluder_cm"] = [15 - occluder_left / px_per_cm, (200 - down[300:780, 1]).sum() / 120 / px_per_cm]
    found["line_cm"] = [(moments(line[None])[0] - line.sum() / 2 - occluder_left) / px_per_cm, line.sum() / px_per_cm]
    covers = [
        (empty[420:660, 460:1460] - shot(display, frame.scene, 500, 120))[..., 0] / 200 for frame in frames[motion:]
    ]
    for ball in design.balls:
        half = (np.arange(240) < 120) == (ball.track_cm > 0)
        own = [cover * half[:, None] for cover in covers]
        centres, areas = np.array([moments(each)[0] for each in own[:85]]), np.array([each.sum() for each in own])
        slope, start = np.polyfit(np.arange(85), centres, 1)
        diameter_px = np.sqrt(areas[0] * 4 / np.pi)
        found["balls"].append(
            {
                "speed_cmps": slope * 60 / px_per_cm,
                "track_cm": -moments(own[0], axis=1)[0] / px_per_cm,
                "diameter_cm": diameter_px / px_per_cm,
                "wobble_px": np.std(centres - slope * np.arange(85)),
                "area_sd": np.std(areas[:85]) / areas[0],
                "meets_occluder_s": (occluder_left - diameter_px / 2 - start) / slope / 60,
                "first_covered_s": np.argmax(areas < 0.995 * areas[0]) / 60,
                "left_over_px": areas[130:].max(),
            }
        )
    return found


if __name__ == "__main__":
    window = WindowDisplay(ScreenSettings(width_cm=53, refresh_hz=60, vsync=False), RealClock())
    print(json.dumps({"car": measure_car(window), "balls": measure_balls(window)}))
    window.close()
