"""The commands and public functions that no other benchmark has, start-up included, on a small and a large input."""

import os
import shutil
import time

import numpy as np

from benchmarks.common import looming_study, scratch, show, timed, whole_command, write_looming_logs
from tests import lab


def copies(source, folder, count):
    for number in range(count):
        (beh := folder / f"sub-{number:03d}" / "ses-01" / "beh").mkdir(parents=True)
        for file in source.glob("sub-*/*/beh/*looming*"):
            shutil.copy(file, beh / f"sub-{number:03d}_{file.name.split('_', 1)[1]}")
    return folder


def launcher_seconds(screen):
    began = time.perf_counter()
    with lab.running([lab.command("launch-session")], env=os.environ | screen.env):
        lab.wait_for(lambda: screen.keys("search", "--onlyvisible", "--name", "^Collision Lab$"), "the launcher")
        return time.perf_counter() - began


def run(label, command, *arguments, **options):
    show(label, whole_command(*command.split(), *arguments, **options))


def sessions(folder, screen, data):
    for name in ("run-session", "analyze-sessions", "check-rig", "launch-session", "replay-trial"):
        show(f"{name} --help", f"{min(timed(lab.run, name, '--help')[0] for _ in range(3)):.2f} s")
    for name in ("looming", "one-ball", "two-ball"):
        run(
            f"run-session --simulate, {name}", "run-session --simulate --participant=01 --protocol", name, "--out", data
        )
    run("check-rig", "check-rig --rig", lab.write_rig(folder), env=screen.env)
    log = lab.log_file(data, "events.tsv", "looming")
    for film in ("a.mp4", "a.gif"):
        run(f"replay-trial, {film}", "replay-trial --trial=200", log, "--out", folder / film, env=screen.env)


def launcher(screen, large):
    from experiment.launcher.choices import Choices

    show("launcher on screen", f"{launcher_seconds(screen):.2f} s")
    Choices(out=str(large)).remember()
    show("launcher on screen, with 250 past sessions", f"{launcher_seconds(screen):.2f} s")


def functions(data, large):
    from analysis import load_sessions, looming, timing
    from analysis.looming.models import TYPICAL_AV

    for path in (large, data):
        seconds, trials = timed(load_sessions, path)
        show(f"load_sessions, {len(trials)} trials", f"{seconds:.2f} s")
    for name, fit in (("looming", looming.fit), ("timing", timing.fit)):
        show(f"{name}.fit, one participant", f"{min(timed(fit, trials)[0] for _ in range(2)):.2f} s")
    for count in (1, 100_000):
        seconds = timed(looming.response_cdf, np.linspace(6, 0, count), "AV", TYPICAL_AV)[0]
        show(f"response_cdf, AV, {count} times", f"{seconds:.3f} s")


def analyses(folder, data, large):
    out = f"--out={folder / 'out'}"
    for label, path, models in (("250 sessions", large, "T"), ("one participant, three tasks", data, "T,A,AV")):
        run(f"fit --models {models}, {label}", "analyze-sessions fit --models", models, path, out)
        run("report from those fits", "analyze-sessions report", path, out)
    predict = f"analyze-sessions predict --fits {folder / 'out'}"
    for speed in (10, 0.3):
        run(f"predict, from 60 m at {speed} m/s", f"{predict} --distance-m=60 --closing-speed-mps={speed}")
    t_s = np.arange(0, 100, 0.001)
    rows = np.column_stack([t_s, 60 - 0.3 * t_s + 0.5 * np.sin(t_s)])
    np.savetxt(folder / "road.csv", rows, "%.3f,%.2f", header="time_s,distance_m", comments="")
    run("predict, a trajectory of 100,000 rows", f"{predict} --trajectory", folder / "road.csv")
    for count in (1, 25):
        path = write_looming_logs(looming_study(count, seed=count), folder / str(count))
        for method in ("grid", "abc"):
            run(f"fit --method {method}, {count} participants", "analyze-sessions fit --method", method, path, out)
    for name in ("looming", "one-ball", "two-ball"):
        run(f"recover, {name}", "analyze-sessions recover --protocol", name, out)
    for models in ("A", "all"):
        run(f"priors --models {models}", "analyze-sessions priors --models", models, "--out", folder / "priors.json")


if __name__ == "__main__":
    with scratch() as place, lab.xvfb() as display:
        sessions(place, display, small := place / "data")
        launcher(display, many := copies(small, place / "large", 250))
        functions(small, many)
        analyses(place, small, many)
