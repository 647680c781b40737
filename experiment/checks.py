"""Judging a rig. Each check gives a status, a message and a fix."""

import shutil
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from experiment.rig import ScreenSettings

if TYPE_CHECKING:
    from experiment.devices.pacing import Pacer

RATE_TOLERANCE = 0.02
LEAST_FREE_MB = 30  # a looming session writes about 10
AMPLE_FREE_MB = 1000  # with room for a recording


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "failed"]
    message: str
    fix: str = ""

    def __str__(self) -> str:
        return f"{self.status:>7}  {self.name}: {self.message} {self.fix}".rstrip()


def timing_checks(pacer: "Pacer", settings: ScreenSettings) -> Iterator[Check]:
    measured_hz = pacer.measured_hz
    if not settings.vsync:
        fix = "For people, use a screen with vsync and set 'vsync: true'."
        yield Check("vsync", "warning", "Frames are paced by software, so they may tear and appear late.", fix)
    elif pacer.waits_for_blank():
        yield Check("vsync", "ok", "Flips wait for the screen.")
    else:
        yield Check(
            "vsync",
            "failed",
            f"The screen has no vsync: frames came at {measured_hz:.0f} Hz without waiting for it.",
            "Turn on vertical sync, and turn off G-Sync or FreeSync, in the graphics driver. On a virtual screen, set "
            "'vsync: false' in the rig file to pace frames by software.",
        )
        return
    message = f"The refresh rate measures {measured_hz:.2f} Hz, and the rig says {settings.refresh_hz:g} Hz."
    # Software pacing sets the rate itself, so there the only question is whether the computer keeps up.
    if abs(measured_hz / settings.refresh_hz - 1) > (RATE_TOLERANCE if settings.vsync else 0.25):
        fix = "Set the rate in the system's display settings (and do not mirror screens), or correct refresh_hz."
        yield Check("refresh rate", "failed", message, fix)
        return
    yield Check("refresh rate", "ok", message)
    late = statistics.fmean(interval_s * measured_hz > 1.5 for interval_s in pacer.intervals_s)
    sd_ms = 1000 * statistics.stdev(pacer.intervals_s)
    message = f"Frame intervals vary by {sd_ms:.2f} ms (SD), and {late:.0%} of frames were late."
    if late or sd_ms > 1:
        fix = "Close other programs, plug in the mains, and turn off desktop effects."
        yield Check("frame jitter", "failed" if late > 0.1 and settings.vsync else "warning", message, fix)
    else:
        yield Check("frame jitter", "ok", message)


def scaling_check(drawn_px: tuple[int, int], panel_px: tuple[int, int] | None) -> Check:
    drawn = f"The window is {drawn_px[0]} × {drawn_px[1]} px"
    if panel_px is None:
        fix = "Set size_px in the rig file to the screen's own resolution, so that this can be checked."
        return Check("scaling", "warning", f"{drawn}; whether the system scales it is not known.", fix)
    if drawn_px == panel_px:
        return Check("scaling", "ok", f"{drawn}, as is the screen.")
    return Check(
        "scaling",
        "failed",
        f"{drawn}, but the screen has {panel_px[0]} × {panel_px[1]}. Scaling would blur the stimuli.",
        "In the system's display settings, choose the screen's own resolution and a scale of 100%.",
    )


def disk_checks(out: Path) -> Iterator[Check]:
    folder = next(folder for folder in (out.absolute(), *out.absolute().parents) if folder.exists())
    try:
        with tempfile.TemporaryFile(dir=folder):
            yield Check("write access", "ok", f"{out} can be written to.")
    except OSError as error:
        yield Check(
            "write access", "failed", f"{out} cannot be written to ({error.strerror}).", "Choose another folder."
        )
        return
    free_mb = shutil.disk_usage(folder).free // 10**6
    if free_mb >= AMPLE_FREE_MB:
        yield Check("disk space", "ok", f"{free_mb / 1000:.0f} GB are free.")
    else:
        status: Literal["warning", "failed"] = "warning" if free_mb >= LEAST_FREE_MB else "failed"
        yield Check("disk space", status, f"Only {free_mb} MB are free.", "Free some space, or choose another disk.")
