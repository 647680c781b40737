"""One SIMULATED participant's EEG: our pipeline beside a plain MNE and pyprep script with the same steps.

    python -m benchmarks.eeg [--minutes 40] [--rate-hz 1024]    # on Linux or macOS

Each runs in a fresh process with one thread, imports included. Ours also does what the script does not: it joins
the recording to the log, runs the statistics, fits the models and draws the figures. The joint ABC is left out,
as its cost does not depend on the recording and is shared by all participants. On a fresh install the first
run includes compiling the model solver.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

CPP = ["CPz", "Pz", "POz", "P1", "P2"]
SECONDS_PER_TRIAL = 7.5
LONG_SESSION = """task: looming
blocks:
  - {phase: main, count: 20, first_code: 201, waits_s: [1.5, 2, 2.5, 3, 3.5], repeats: 2, catch_repeats: 4}
"""


def plain_script(recording: Path, out: Path, lag_s: float) -> None:
    """What a careful analyst would write. It is told the display's lag, and trusts every trigger."""
    import mne
    import numpy as np
    from pyprep import NoisyChannels, PrepPipeline
    from scipy import signal

    mne.set_log_level("error")
    NoisyChannels.find_bad_by_PSD = lambda _: None  # pyprep's own addition: the paper's PREP has no such test
    raw = mne.io.read_raw_bdf(recording, eog=["EXG1", "EXG2", "EXG3", "EXG4"], exclude=["Photodiode"], preload=True)
    events = mne.find_events(raw, mask=0xFF, consecutive=True, shortest_event=1)
    times_s, codes = (events[:, 0] - 0.5) / raw.info["sfreq"], events[:, 2]
    raw.drop_channels("Status").resample(min(512, raw.info["sfreq"]), method="polyphase")
    rate_hz = raw.info["sfreq"]
    options = {"ref_chs": "eeg", "reref_chs": "eeg", "line_freqs": np.arange(50, rate_hz / 2, 50)}
    prep = PrepPipeline(raw, options, mne.channels.make_standard_montage("biosemi64"), random_state=0).fit()
    raw, bad = prep.raw, sorted(prep.interpolated_channels)
    raw.info["bads"] = []
    del prep

    def kaiser(cutoff_hz: float, order: int) -> Any:
        return signal.firwin(2 * round(order * rate_hz / 1024) + 1, cutoff_hz, window=("kaiser", 5.65326), fs=rate_hz)

    slow = kaiser(0.1, 1856)
    kernel = np.convolve(kaiser(45, 372), signal.unit_impulse(len(slow), "mid") - slow)
    raw.apply_function(lambda x: signal.oaconvolve(np.pad(x, len(kernel) // 2, "edge"), kernel, "valid"), picks="all")

    hits = np.flatnonzero((codes[:-1] > 150) & (codes[:-1] < 155) & (codes[1:] == 1))
    onsets, responses = (np.rint(t * rate_hz).astype(int) for t in (times_s[hits] + lag_s, times_s[hits + 1]))
    eog = -np.diff(raw.get_data(["EXG3", "EXG4", "EXG1", "EXG2"]), axis=0)[::2]
    before = round(0.2 * rate_hz)
    kept = np.array(
        [np.abs(eog[0, a - before : b + 1]).max() <= 100e-6 for a, b in zip(onsets, responses, strict=True)]
    )
    kept &= responses + rate_hz < raw.n_times
    onsets, responses, conditions = onsets[kept], responses[kept], codes[hits][kept] - 150

    step = max(1, int(rate_hz // 112.5))  # the same decimation, algorithm and tolerance as ours
    deciding = np.concatenate([np.arange(a, b + 1, step) for a, b in zip(onsets, responses, strict=True)])
    stretches = mne.io.RawArray(raw.get_data()[:, deciding], raw.info)
    fit_params = {"ortho": False, "extended": False, "tol": 1e-4}
    ica = mne.preprocessing.ICA(32, method="picard", fit_params=fit_params, random_state=0).fit(stretches, "eeg")
    scores = np.abs(np.corrcoef(ica.get_sources(stretches).get_data(), eog[:, deciding])[:32, 32:]).max(axis=1)
    ica.apply(raw, exclude=[i for i in np.argsort(-scores)[:2] if scores[i] >= 0.5])

    def epochs(samples: Any, first_s: float, last_s: float) -> Any:
        marks = np.column_stack([samples, 0 * samples, conditions])
        return mne.Epochs(raw, marks, tmin=first_s, tmax=last_s, baseline=None, picks=CPP, preload=True)

    locked = epochs(responses, -1, 0.4)
    values = locked.get_data().mean(axis=1) - epochs(onsets, -0.2, 0).get_data().mean(axis=(1, 2))[:, None]
    erps_uv = [(1e6 * values[conditions == c].mean(axis=0)).tolist() for c in range(1, 5)]
    out.write_text(json.dumps({"times_s": locked.times.tolist(), "erps_uv": erps_uv, "bad": bad, "kept": len(values)}))


def measure(folder: Path, code: str) -> dict[str, float]:
    """Run Python code in a process of its own."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    environment = os.environ | threads | {"COLLISION_LAB_CACHE": str(folder / "cache")}
    start_s = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-c", code], env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"This failed: {code}")
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return {"wall_s": time.perf_counter() - start_s, "cpu_s": usage.ru_utime + usage.ru_stime, "peak_mb": peak_mb}


def compare(folder: Path) -> None:
    import numpy as np
    import pandas as pd

    plain, erps = json.loads((folder / "plain.json").read_text()), pd.read_table(folder / "first/eeg_erps.tsv")
    conditions = erps[erps["signal"] == "response"].groupby(["distance_m", "deceleration_mps2"])
    ours = np.ravel([np.interp(plain["times_s"], rows["time_s"], rows["erp_uv"]) for _, rows in conditions])
    errors = ours - np.ravel(plain["erps_uv"])
    print(
        f"Response-locked ERPs: r = {np.corrcoef(ours, np.ravel(plain['erps_uv']))[0, 1]:.5f}; they differ by "
        f"{np.sqrt(np.mean(errors**2)):.3f} µV RMS, at most {np.abs(errors).max():.3f}; the peak is {ours.max():.1f}"
    )
    row = pd.read_table(folder / "first/eeg_participants.tsv").iloc[0]
    print(f"Trials kept: ours {row['kept']}, plain {plain['kept']}")
    print(f"Interpolated: ours {row['interpolated']}, plain {', '.join(plain['bad'])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=40, help="length of the recording")
    parser.add_argument("--rate-hz", type=int, default=1024)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data, recording = folder / "data", folder / "data/sub-01_eeg.bdf"
        # Longer than the usual session if need be, so that there are trials from end to end and all of it is read.
        (folder / "long.yaml").write_text(LONG_SESSION, encoding="utf-8")
        trials = round(60 * options.minutes / SECONDS_PER_TRIAL) + 10
        session = ["--protocol", str(folder / "long.yaml"), "--simulate", "--participant", "01", "--seed", "1"]
        session += ["--out", str(data), "--max-trials", str(trials)]
        measure(folder, f"from experiment.cli import app; app({session!r})")
        events = str(next(data.glob("sub-01/*/beh/*_events.tsv")))
        measure(
            folder,
            f"from analysis.eeg import simulate_recording; simulate_recording({events!r}, {str(recording)!r}, "
            f"rate_hz={options.rate_hz}, duration_s={60 * options.minutes})",
        )

        def ours(out: str, onsets: str) -> dict[str, float]:
            settings = folder / f"{out}.yaml"
            settings.write_text(f"erps: {{min_trials: 2}}\njoint_abc: {{draws: 0}}\nonsets: {{{onsets}}}\n")
            call = f"analyze({str(data)!r}, settings={str(settings)!r}).save({str(folder / out)!r})"
            return measure(folder, f"from analysis.eeg import analyze; {call}")

        print(f"SIMULATED: 70 channels, {options.rate_hz} Hz, {options.minutes:g} min\n{'':30}wall s   CPU s  peak MB")
        lag_s = json.loads(recording.with_suffix(".json").read_text())["display_lag_s"]
        script = f"from runpy import run_path; from pathlib import Path; run_path({__file__!r})['plain_script']"
        runs = {
            "ours": lambda: ours("first", ""),
            "ours, new onset settings": lambda: ours("second", "fraction: 0.4, group_size: 4"),
            "plain MNE and pyprep": lambda: measure(
                folder, f"{script}(Path({str(recording)!r}), Path({str(folder / 'plain.json')!r}), {lag_s})"
            ),
        }
        costs = {}
        for label, run in runs.items():
            costs[label] = cost = run()
            print(f"{label:28}{cost['wall_s']:8.1f}{cost['cpu_s']:8.1f}{cost['peak_mb']:9.0f}", flush=True)
        wall, cpu, memory = (costs["plain MNE and pyprep"][key] / value for key, value in costs["ours"].items())
        print(f"Ours is {wall:.1f}× as fast ({cpu:.1f}× by CPU time), with {1 / memory:.0%} of the peak memory")
        compare(folder)


if __name__ == "__main__":
    main()
