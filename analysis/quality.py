"""A verdict on how well each session went."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from analysis.loading import SESSION, load_sessions, main_trials
from analysis.tables import read_table
from protocols.errors import DataWarning, UserError
from protocols.layout import SessionPaths, read_sidecar

# Shares above which a session is marked "check", and then "poor".
LIMITS = {
    "with_dropped_frames": (0.02, 0.2, "of trials had a dropped frame"),
    "with_lost_triggers": (0, 0.1, "of trials lost a trigger"),
    "early": (0.05, 0.2, "of responses were early"),
    "missed": (0.05, 0.2, "of trials had a response missing"),
    "false_alarms": (0.25, 0.5, "of catch trials had a false alarm"),
}
MAX_DELAY_MS = 2.0  # for 99% of stimulus triggers
MAX_DRIFT = 0.2  # in response time, from the first main trial to the last
BREAK_S = 60.0


def quality_table(trials: pd.DataFrame) -> pd.DataFrame:
    """One row for each session and task."""
    return pd.DataFrame(dict(zip(SESSION, key, strict=True)) | _judge(group) for key, group in trials.groupby(SESSION))


def _judge(trials: pd.DataFrame) -> dict[str, Any]:
    main, file = main_trials(trials).dropna(axis=1, how="all"), Path(trials["file"].iloc[0])
    nothing = pd.Series(np.nan, main.index)
    responses, ideals = main.filter(regex=r"^response_t"), main.filter(regex=r"^ideal_ttc")
    catch = main.get("trial_type", nothing) == "catch"
    asked = ideals.notna().sum(axis=1) if ideals.shape[1] else 1
    row: dict[str, Any] = {
        "trials": len(trials),
        "with_dropped_frames": (trials["dropped_frames"].dropna() > 0).mean() if "dropped_frames" in trials else np.nan,
        "with_lost_triggers": (trials["lost_triggers"].dropna() > 0).mean() if "lost_triggers" in trials else np.nan,
        "trigger_delay_ms": _trigger_delay_ms(file),
        "early": (responses < 0).any(axis=1)[~catch].mean(),
        "missed": (responses.notna().sum(axis=1) < asked)[~catch].mean(),
        "false_alarms": (main.get("outcome", nothing)[catch] == "false_alarm").mean(),
        "breaks": int((trials["onset"].diff() - trials["duration"].shift() > BREAK_S).sum())
        if "onset" in trials
        else 0,
    }
    row = {name: np.nan if pd.isna(value) else value for name, value in row.items()}
    row["drift"], drift_p = _drift(main)
    sidecar = read_sidecar(file) if SessionPaths.of(file) else {}
    row["resumed"] = max(len(sidecar.get("Runs", ())) - 1, 0)

    reasons = [f"{row[name]:.0%} {words}" for name, (limit, _, words) in LIMITS.items() if row[name] > limit]
    if row["trigger_delay_ms"] > MAX_DELAY_MS:
        reasons.append(f"stimulus triggers left up to {row['trigger_delay_ms']:.1f} ms late")
    if abs(row["drift"]) > MAX_DRIFT and drift_p < 0.01:
        reasons.append(f"response times drifted by {row['drift']:+.0%}")
    if sidecar.get("Finished") is False:
        reasons.append(f"it is unfinished, at {len(trials)} of {sidecar.get('PlannedTrials')} trials")
    if any(run.get("Pacing") == "software" for run in sidecar.get("Runs", ())):
        reasons.append("frames were paced without vsync")
    poor = any(row[name] > limit for name, (_, limit, _) in LIMITS.items())
    verdict = "poor" if poor else "check" if reasons else "good"
    return {"verdict": verdict, "reasons": "; ".join(reasons) or None, **row, "notes": sidecar.get("Notes") or None}


def _trigger_delay_ms(events: Path) -> float:
    paths = SessionPaths.of(events)
    if paths is None or not paths.source("triggers.tsv").is_file():
        return np.nan
    table = read_table(paths.source("triggers.tsv"), ["sent_s"])
    if len(table):
        table = table.without_last_row()  # which a crash may have cut short
    delays_s = (table.numbers("sent_s") - table.numbers("event_s"))[
        np.isfinite(table.numbers("trial")) & (np.array(table.texts("event"), dtype=object) != "response")
    ]
    return 1000 * float(np.nanpercentile(delays_s, 99)) if np.isfinite(delays_s).any() else np.nan


def _drift(main: pd.DataFrame) -> tuple[float, float]:
    """The relative change over the session in response time, within conditions, and its p value."""
    name = "response_time" if "response_time" in main else "response_ttc_s"
    if name not in main or (main[name] > 0).sum() < 20:
        return np.nan, np.nan
    points = main.assign(x=np.linspace(0, 1, len(main)))[main[name] > 0]
    points = points.assign(y=np.log(points[name]))
    conditions = [column for column in ("distance_m", "deceleration_mps2", "ideal_ttc_s") if column in main]
    groups = points.groupby(conditions)[["x", "y"]]
    x, y = (points[["x", "y"]] - groups.transform("mean")).to_numpy().T
    if (df := len(x) - groups.ngroups - 1) < 10:
        return np.nan, np.nan
    slope = x @ y / (x @ x)
    error = np.sqrt(((y - slope * x) ** 2).sum() / df / (x @ x))
    return float(np.expm1(slope)), float(2 * stdtr(df, -abs(slope) / max(error, 1e-12)))


def session_summary(events: Path) -> str:
    """A few lines for the operator, as a session ends."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataWarning)
            row = quality_table(load_sessions(events)).iloc[0]
    except UserError as error:
        return str(error)
    shown = {name.replace("_", " "): f"{row[name]:.0%}" for name in (*LIMITS, "drift") if pd.notna(row[name])}
    if pd.notna(row["trigger_delay_ms"]):
        shown["99% of stimulus triggers within"] = f"{row['trigger_delay_ms']:.2f} ms"
    reasons = f" ({row['reasons']})" if pd.notna(row["reasons"]) else ""
    return f"Quality of {row['task']}: {row['verdict']}{reasons}.\n  " + ", ".join(f"{k} {v}" for k, v in shown.items())
