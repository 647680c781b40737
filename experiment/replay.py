"""A logged trial as a film."""

import bisect
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from experiment.devices.display import find_screen
from experiment.log_files import read_rows
from experiment.rig import ScreenSettings
from experiment.tasks import TASKS
from protocols.columns import PRESS_COLUMNS, frame_columns, trial_columns
from protocols.errors import UserError
from protocols.layout import SessionPaths, read_sidecar
from protocols.loading import stored_protocol
from stimuli.screen import Screen

GIF_HZ = 25  # a GIF counts in hundredths of a second
LEAD_IN_S = 2.0
PRESS_SHOWN_S = 0.25


def replay(events: Path, number: int, out: Path, width_px: int, view_cm: float | None) -> None:
    """Each picture of the film is the frame that was on the screen at that moment, so dropped frames show."""
    paths = SessionPaths.of(events)
    if paths is None or not paths.source("frames.tsv").is_file():
        raise UserError(f"{events} is not a log in its data folder. Give a sub-*_events.tsv that has its sourcedata.")
    if out.suffix.lower() not in (".gif", ".mp4"):
        raise UserError(f"Cannot make a {out.suffix or 'nameless'} film. End --out with .gif or .mp4.")
    sidecar = read_sidecar(events)
    file, shown = stored_protocol(paths, sidecar), sidecar["StimulusPresentation"]
    protocol, balls = file.protocol, file.protocol.ball_count
    rows = [row for row in read_rows(events, trial_columns(balls)) if row["trial"] == number]
    frames = read_rows(paths.source("frames.tsv"), frame_columns(balls), starting=f"{number}\t")
    if not rows or not frames:
        raise UserError(f"{events} has no trial {number} with logged frames. Choose a number from its 'trial' column.")
    presses_s = [press["time_s"] for press in read_rows(paths.source("presses.tsv"), PRESS_COLUMNS, f"{number}\t")]
    logged = Screen(
        100 * shown["ScreenSize"][0],
        shown["ScreenResolution"][0],
        shown["ScreenResolution"][1],
        shown["ScreenRefreshRate"],
    )
    task = TASKS[protocol.task](file, logged)
    size = width_px // 2 * 2, round(width_px * logged.height_px / logged.width_px / 2) * 2  # video wants even sides
    view = replace(logged, width_cm=view_cm or logged.width_cm, width_px=size[0], height_px=size[1])
    flips_s, rate_hz = (
        [frame["flip_s"] for frame in frames],
        GIF_HZ if out.suffix.lower() == ".gif" else view.refresh_hz,
    )

    find_screen(ScreenSettings(width_cm=50, refresh_hz=60))  # only for its plain words if there is none
    from psychopy import logging, visual

    from stimuli.renderer import Renderer

    logging.console.setLevel(logging.ERROR)
    window = visual.Window(size, color=protocol.background_rgb, colorSpace="rgb255", useFBO=True, checkTiming=False)

    def pictures() -> Iterator[Image.Image]:
        drawn = replace(view, width_px=int(window.frameBufferSize[0]), height_px=int(window.frameBufferSize[1]))
        renderer = Renderer(window, drawn, task.pictures(drawn.px_per_cm))
        for time_s in np.arange(max(flips_s[0], rows[0]["onset"] - LEAD_IN_S), flips_s[-1], 1 / rate_hz) + 0.002:
            window.clearBuffer()
            renderer.draw(task.scene(rows[0], list(frames[bisect.bisect(flips_s, time_s) - 1].values())[4:]))
            pressed = any(0 <= time_s - press_s < PRESS_SHOWN_S for press_s in presses_s)
            yield _captioned(window._getFrame(buffer="back").resize(size), pressed, sidecar["Source"] != "human")

    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        _save(pictures(), out, rate_hz)
    finally:
        window.close()


def _captioned(picture: Image.Image, pressed: bool, simulated: bool) -> Image.Image:
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(max(10, picture.height // 20))
    style: dict[str, Any] = {"font": font, "stroke_width": 1, "stroke_fill": "black"}
    if simulated:
        pen.text((6, picture.height - 4), "simulated participant", "silver", anchor="ld", **style)
    if pressed:
        pen.text((picture.width - 6, picture.height - 4), "KEY PRESS", "gold", anchor="rd", **style)
    return picture


def _save(pictures: Iterator[Image.Image], out: Path, rate_hz: float) -> None:
    if out.suffix.lower() == ".gif":
        next(pictures).save(out, save_all=True, append_images=pictures, duration=1000 / rate_hz, loop=0)
        return
    import imageio

    with imageio.get_writer(out.absolute(), fps=rate_hz, macro_block_size=2, quality=8) as writer:
        for picture in pictures:
            writer.append_data(np.asarray(picture))
