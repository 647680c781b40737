"""The real launcher under Xvfb, worked by keyboard as an operator would."""

import contextlib
import json
import os
import time
from pathlib import Path

import psutil
import pytest

from experiment.launcher.choices import Choices
from experiment.rig import load_rig
from tests import lab


class Desk:
    def __init__(self, screen, process):
        self.screen, self.process = screen, process

    def shows(self, title):
        return self.screen.keys("search", "--onlyvisible", "--name", f"^{title}$").split()

    def window(self, title):
        return lab.wait_for(lambda: self.shows(title), title)[0]

    def go_to(self, title, leaving=None):
        """There is no window manager to do this."""
        lab.wait_for(lambda: not self.shows(leaving), "a window to close")
        self.screen.keys("windowfocus", "--sync", self.window(title))
        time.sleep(0.6)

    def press(self, *keys):
        for key in keys:  # a button takes a tenth of a second to act on its shortcut
            self.screen.keys("key", key)
            time.sleep(0.3)

    def fill(self, shortcut, text):
        self.press(shortcut, "ctrl+a")
        self.screen.keys("type", "--delay", 3, "--", text)

    def click(self, title, x, y):
        self.screen.keys("mousemove", "--window", self.window(title), x, y, "click", 1)

    def photograph(self, name):
        """Set SCREENSHOTS to a folder to see what the operator sees."""
        if folder := os.environ.get("SCREENSHOTS"):
            time.sleep(0.8)
            self.screen.grab().save(Path(folder) / f"{name}.png")


@contextlib.contextmanager
def launcher(screen, folder):
    env = os.environ | screen.env | {f"XDG_{name}_HOME": str(folder / name.lower()) for name in ("CONFIG", "STATE")}
    with lab.running([lab.command("launch-session")], env=env, cwd=folder) as process:
        try:
            yield (desk := Desk(screen, process))
        except Exception:
            desk.photograph("failure")
            raise


MAIN, MONITOR = "Collision Lab", "Collision Lab: session running"


def test_from_an_empty_config_folder_through_a_crash_to_a_finished_session(linux, box, tmp_path):
    data, protocol = tmp_path / "my data", lab.quick_looming(tmp_path, repeats=6)
    with lab.xvfb(1280, 720) as screen, lab.xvfb(1280, 720) as second:
        with launcher(screen, tmp_path) as desk:
            desk.go_to(MAIN)
            desk.press("alt+s")
            desk.photograph("mistakes")
            desk.press("alt+n")
            desk.go_to("Set up a rig")
            desk.press("alt+s")
            desk.photograph("rig-mistakes")
            assert not (tmp_path / "config" / "collision-lab" / "rig.yaml").exists()
            desk.fill("alt+w", "53")
            desk.press("alt+e")
            desk.go_to("Measure the screen")
            desk.press("Next", "Next")
            desk.photograph("ruler")
            desk.press("alt+u")
            desk.go_to("Set up a rig", leaving="Measure the screen")
            desk.fill("alt+r", "60")
            desk.press("alt+v", "alt+o", "alt+a", "Tab")
            screen.keys("type", "--delay", 3, str(box.path))
            desk.press("Tab", "space")
            desk.photograph("rig")
            lab.wait_for(lambda: box.data == b"\x01", "the test trigger")
            desk.press("alt+s")
            desk.go_to(MAIN, leaving="Set up a rig")
            rig = load_rig(tmp_path / "config" / "collision-lab" / "rig.yaml")
            assert (rig.screen.width_cm, rig.screen.size_px, rig.triggers[0].port) == (51, (1280, 720), str(box.path))

            desk.fill("alt+d", str(data))
            desk.press("alt+t", "Home", "space", "alt+a")
            desk.go_to("Add a protocol")
            screen.keys("type", protocol.name)
            lab.wait_for(lambda: desk.press("Return") or not desk.shows("Add a protocol"), "the file to be taken")
            desk.go_to(MAIN)
            desk.fill("alt+o", "--seed=1; <b>left-handed</b>")
            desk.fill("alt+p", "007")
            desk.photograph("ready")
            desk.press("alt+c")
            desk.window("Check the rig")
            lab.wait_for(lambda: not psutil.Process(desk.process.pid).children(), "the check")
            desk.go_to("Check the rig")
            desk.photograph("check")
            desk.press("Escape")
            desk.go_to(MAIN, leaving="Check the rig")
            desk.press("alt+s")
            desk.window(MONITOR)
            lab.wait_for(lambda: 254 in box.data, "the first screen")
            (child,) = psutil.Process(desk.process.pid).children()
            desk.process.kill()

        # The session goes on without its launcher, and a new one finds it and can pause it.
        with launcher(second, tmp_path) as desk:
            desk.window(MONITOR)
            lab.wait_for(lambda: screen.keys("key", "Return") or 151 in box.data, "looming")
            screen.keys("key", "space")
            lab.wait_for(lambda: lab.trials_logged(data) >= 1, "a trial")
            desk.click(MONITOR, 50, 525)
            (link,) = (tmp_path / "state" / "collision-lab" / "sessions").iterdir()
            lab.wait_for(
                lambda: "paused" in str(json.loads((link / "status.json").read_bytes())["problem"]), "the pause"
            )
            desk.photograph("monitor")
            assert second.keys("getwindowfocus", "-f").strip() != desk.window(MONITOR)
            child.kill()
            done = lab.trials_logged(data)
            assert done < 6
            desk.go_to(MAIN)
            desk.photograph("crashed")
            desk.press("alt+r")
            desk.window(MONITOR)
            lab.wait_for(lambda: second.keys("key", "Return") or lab.sidecar(data)["Finished"], "the end")
            desk.go_to(MAIN)
            desk.fill("alt+p", "007")
            desk.photograph("finished")

    sidecar = lab.sidecar(data)
    assert list(lab.log_table(data, "events")["trial"]) == [1, 2, 3, 4, 5, 6]
    assert [run["FirstTrial"] for run in sidecar["Runs"]] == [1, done + 1]
    assert sidecar["Notes"] == "--seed=1; <b>left-handed</b>"
    assert lab.log_file(data, "events.tsv").name == "sub-007_ses-01_task-looming_events.tsv"


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"participant": "../x"}, "participant"),
        ({"protocols": []}, "protocols"),
        ({"protocols": ["looming.yaml", "looming"]}, "protocols"),
        ({"protocols": ["lost.yaml"]}, "protocols"),
        ({"rig": ""}, "rig"),
        ({"out": "relative"}, "out"),
        ({"notes": "x" * 20_000}, "notes"),
    ],
)
def test_each_mistake_belongs_to_its_field(tmp_path, change, field):
    good = {"participant": "007", "rig": str(lab.write_rig(tmp_path)), "out": str(tmp_path / "data")}
    assert Choices(**good).mistakes() == {}
    assert list(Choices(**good | change).mistakes()) == [field]


def test_a_person_cannot_be_run_into_simulated_data(study, tmp_path):
    choices = Choices(participant="007", rig=str(lab.write_rig(tmp_path)), out=str(study))
    assert "simulated" in choices.mistakes()["out"]
    assert choices.next_session() == 2
