"""What the benchmarks share. Run each alone, from the project's folder, as `python -m benchmarks.NAME`."""

import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from tests import lab


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        lab.isolate(folder)
        yield Path(folder)


def show(label, result):
    print(f"{label:58}", result, flush=True)


def timed(function, *arguments, **options):
    began = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - began, result


def whole_command(name, *arguments, env=None):
    """Seconds, and the peak of the memory of the command and its workers together (proportional set size, MB)."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [lab.command(name), *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | (env or {}),
    )
    while True:
        try:
            code = process.wait(0.2)
            break
        except psutil.TimeoutExpired:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_full_info().pss for each in [process, *process.children(True)]))
    assert code == 0, f"{name} {arguments} failed"
    return f"{time.perf_counter() - began:.2f} s, {peak / 1e6:.0f} MB"


def looming_study(count, seed=0):
    """Simulated AV participants who differ from one another."""
    from analysis import synthetic
    from analysis.looming.models import TYPICAL_AV
    from protocols.loading import load_protocol

    planned, generator = synthetic.planned_trials(load_protocol("looming").protocol), np.random.default_rng(seed)
    people = [{name: value * generator.lognormal(0, 0.2) for name, value in TYPICAL_AV.items()} for _ in range(count)]
    return [
        synthetic.with_looming_responses(planned, each, generator).assign(participant=f"{i:03d}")
        for i, each in enumerate(people)
    ]


def ball_study(count, seed=0):
    from analysis import synthetic
    from protocols.loading import load_protocol

    generator, plans = (
        np.random.default_rng(seed),
        [synthetic.planned_trials(load_protocol(name).protocol) for name in ("one-ball", "two-ball")],
    )
    people = [
        {"alpha": generator.normal(0.92, 0.06), "sigma": generator.lognormal(np.log(0.3), 0.2)} for _ in range(count)
    ]
    tables = [
        synthetic.with_ball_responses(plan, each, generator).assign(participant=f"{i:03d}")
        for i, each in enumerate(people)
        for plan in plans
    ]
    return pd.concat(tables, ignore_index=True)


def write_looming_logs(people, folder):
    from protocols.columns import trial_columns

    folder.mkdir()
    for trials in people:
        log = trials.assign(trial=trials.index + 1, block=trials.index % 5 + 1).reindex(
            columns=[c.name for c in trial_columns(0)]
        )
        log.to_csv(
            folder / f"sub-{trials['participant'][0]}_ses-01_task-looming_events.tsv",
            sep="\t",
            index=False,
            na_rep="n/a",
        )
    return folder
