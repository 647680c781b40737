"""Every other command and public function, start-up included, on a small and a large input."""

import os
import shutil
import time

from benchmarks.common import scratch, timed, whole_command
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


def main(folder, screen):
    from analysis import load_sessions, looming
    from analysis.looming.models import TYPICAL_AV

    def show(label, *arguments, **options):
        print(f"{label:58}", whole_command(*arguments, **options), flush=True)

    data, out = folder / "data", folder / "out"
    for name in ("run-session", "analyze-sessions", "check-rig", "launch-session", "replay-trial"):
        print(f"{name + ' --help':58} {min(timed(lab.run, name, '--help')[0] for _ in range(3)):.2f} s")
    for name in ("looming", "one-ball", "two-ball"):
        show(
            f"run-session --simulate, {name}",
            "run-session",
            "--simulate",
            "--protocol",
            name,
            "--participant=01",
            "--out",
            data,
        )
    large = copies(data, folder / "large", 250)
    for path in (data, large):
        seconds, trials = timed(load_sessions, path)
        print(f"{f'load_sessions, {len(trials)} trials':58} {seconds:.2f} s")
    looming.response_cdf([1], "AV", TYPICAL_AV)
    print(f"{'response_cdf, AV':58} {timed(looming.response_cdf, [6], 'AV', TYPICAL_AV)[0]:.3f} s")
    show("fit, one participant, three tasks", "analyze-sessions", "fit", data, "--out", out)
    show("report from those fits", "analyze-sessions", "report", data, "--out", out)
    whole_command("analyze-sessions", "fit", large, "--models=T", "--out", folder / "large-out")
    show("report from fits of 250 sessions", "analyze-sessions", "report", large, "--out", folder / "large-out")
    for speed in (10, 0.3):
        show(
            f"predict, closing from 60 m at {speed} m/s",
            "analyze-sessions",
            "predict",
            "--fits",
            out,
            "--distance-m=60",
            f"--closing-speed-mps={speed}",
        )
    show("recover, one-ball, defaults", "analyze-sessions", "recover", "--protocol=one-ball", "--out", out)
    show("check-rig", "check-rig", "--rig", lab.write_rig(folder), env=screen.env)
    show(
        "replay-trial, mp4",
        "replay-trial",
        lab.log_file(data, "events.tsv", "looming"),
        "--trial=200",
        "--out",
        folder / "a.mp4",
        env=screen.env,
    )
    print(f"{'launcher on screen':58} {launcher_seconds(screen):.2f} s")
    from experiment.launcher.choices import Choices

    Choices(out=str(large)).remember()
    print(f"{'launcher on screen, with 250 past sessions':58} {launcher_seconds(screen):.2f} s")


if __name__ == "__main__":
    with scratch() as place, lab.xvfb() as display:
        main(place, display)
