"""The EEG commands and functions with their default settings, on one simulated participant and on a whole study.

python -m benchmarks.eeg_study [PARTICIPANTS]    # default 22, as in the paper; needs 0.4 GB of disk for each
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

from benchmarks.common import scratch, show, timed, whole_command


def simulate(data, number):
    who = f"--participant={number:02d}"
    whole_command("run-session", "--simulate", "--protocol=looming", who, f"--seed={number}", "--out", data)
    return whole_command("analyze-sessions", "simulate-eeg", data, who)


def functions(data):
    from analysis import eeg

    log, recording = next(data.rglob("*_events.tsv")), next(data.rglob("*.bdf"))
    eeg.read_events(recording)
    show("read_events", f"{timed(eeg.read_events, recording)[0]:.2f} s")
    show("align", f"{timed(eeg.align, recording, log)[0]:.2f} s")
    for preprocessed in (False, True):
        seconds = timed(eeg.epochs, recording, log, preprocessed=preprocessed, preload=True, verbose="error")[0]
        show(f"epochs, preprocessed={preprocessed}", f"{seconds:.2f} s")


def main(folder, count):
    data, out = folder / "data", folder / "out"

    def analyze(label):
        cache = {"COLLISION_LAB_CACHE": str(folder / label)}
        for again in ("", ", run again"):
            show(f"eeg, {label}{again}", whole_command("analyze-sessions", "eeg", data, "--out", out, env=cache))

    show("simulate-eeg, a whole session at 1024 Hz", simulate(data, 1))
    analyze("1 participant")
    functions(data)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda number: simulate(data, number), range(2, count + 1)))
    analyze(f"{count} participants")
    whole_command("analyze-sessions", "fit", data, "--out", out)
    show("report from those results", whole_command("analyze-sessions", "report", data, "--out", out))
    print((out / "eeg_summary.tsv").read_text(encoding="utf-8"))


if __name__ == "__main__":
    with scratch() as place:
        main(place, int(sys.argv[1]) if sys.argv[1:] else 22)
