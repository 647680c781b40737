"""The whole EEG analysis, from a data folder to tables and figures."""

import json
import os
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.eeg import erps, figures, onsets
from analysis.eeg.cache import Step
from analysis.eeg.finding import assign
from analysis.eeg.joint import joint_abc
from analysis.eeg.models import evidence_traces, fit_onsets
from analysis.eeg.pooling import Pool, pool, quality_tables, scalp_maps
from analysis.eeg.recordings import SUFFIXES
from analysis.eeg.reduction import reduce_sessions
from analysis.eeg.settings import EegSettings, SettingsSource, load_settings
from analysis.jobs import Jobs
from analysis.loading import is_simulated, load_sessions, main_trials
from analysis.looming.likelihood import APPROACH_COLUMNS
from analysis.looming.study import MIN_HITS
from analysis.results import Results
from protocols.errors import DataWarning, UserError

Place = str | os.PathLike[str]

OUTPUTS = [
    f"eeg_{name}"
    for names in (
        ("participants", "summary", "excluded_trials", "alignment", "channels", "components", "notes", "settings"),
        ("figure3", "erps", "erp_anova", "maps", "participant_erps", "evidence", "models", "joint_abc", "joint_ratios"),
        ("onsets", "onset_conditions", "onset_effect", "sensitivity"),
        ("onset_fits", "onset_vincentized", "onset_delta_aic", "onset_comparison"),
    )
    for name in names
]

# Markkula et al. (2021): the methods, and the text about Figure 3.
_PUBLISHED = {
    "participants included": 22,
    "trials per participant and condition": 46,
    "trials rejected for blinks (%)": 15.9,
    "participants with CPP onsets": 17,
    "groups of trials without a valid onset (%)": 37.4,
    "onsets analysed": 445,
    "largest difference in onset between conditions (ms)": 22,
    "upper 95% limit of that difference (ms)": 79,
    "effect of condition on onset: F": 1.94,
    "effect of condition on onset: p": 0.133,
    "summed ΔAIC of fits to onsets, T → A": -81.4,
    "summed ΔAIC of fits to onsets, A → AV": -31.0,
}


def analyze(
    data: Place, recordings: Iterable[Place] = (), settings: SettingsSource = None, jobs: Jobs | None = None
) -> Results:
    """Analyse the looming sessions in a data folder, with the recordings in it, or with the files or folders named.

    A participant who cannot be analysed is listed in `tables["eeg_participants"]` with the reason. If that is
    everyone, there are only the tables that account for it.
    """
    chosen, jobs, trials = load_settings(settings), jobs or Jobs(), load_sessions(data)
    if not (trials["task"] == "looming").any():
        raise UserError(f"{data} holds no looming session. For the ball tasks, use analysis.eeg.epochs in Python.")
    trials = trials[trials["task"] == "looming"]
    logs = {key: Path(file) for key, file in trials.groupby(["participant", "session"])["file"].first().items()}
    places = [Path(each) for each in ([recordings] if isinstance(recordings, str | os.PathLike) else recordings)]
    files, notes = assign(list(logs.values()), places or [Path(data)] * Path(data).is_dir(), chosen.channels)
    if not any(files.values()):
        found = " ".join(notes) or f"There is no {', '.join(SUFFIXES)} file in {', '.join(map(str, places)) or data}."
        raise UserError(f"{found} Name the recordings, or run 'analyze-sessions simulate-eeg' for simulated sessions.")
    reduced = reduce_sessions({log: own for log, own in files.items() if own}, chosen, jobs)
    sessions: dict[tuple[str, str], Step] = {
        key: reduced.get(log, {"problem": "No recording was found."}) for key, log in logs.items()
    }
    for (participant, session), step in sessions.items():
        notes += [
            f"Participant {participant}, session {session}: {note}" for note in step.get("notes", [step.get("problem")])
        ]

    looming = main_trials(trials[trials["trial_type"] == "looming"])
    pooled, results = pool(looming, sessions, chosen), Results(is_simulated(trials))
    tables = results.tables
    tables |= {"eeg_participants": pooled.participants} | quality_tables(sessions)
    listed = ["participant", "session", "trial", "condition", "outcome", "reason", "eog_peak_uv"]
    tables["eeg_excluded_trials"] = pooled.trials.dropna(subset="reason")[listed]
    summary = _counts(pooled)
    if len(pooled.kept):
        included = looming[looming["participant"].isin(pooled.kept["participant"])]
        tables |= _erp_tables(pooled, chosen)
        tables["eeg_maps"] = scalp_maps(sessions, set(included["participant"]), chosen)
        summary |= _add_onsets(tables, pooled, included, chosen, jobs, notes)
        tables["eeg_evidence"] = evidence_traces(included, chosen, jobs)
        if chosen.joint_abc.draws and chosen.joint_abc.models:
            found_tables, skipped = joint_abc(included, pooled.kept, pooled.signals["response"], chosen, jobs)
            tables |= found_tables
            notes += [f"Participant {name} has no clear positive peak, and no joint ABC." for name in skipped]
        results.figures["eeg_figure3"] = partial(figures.figure3, tables, chosen)
        results.figures["eeg_models"] = partial(figures.models, tables, chosen)
        own_erps = erps.participant_erps(pooled.kept, pooled.signals["response"])
        results.figures["eeg_participant_erps"] = partial(figures.participants, own_erps, tables["eeg_participants"])
        if tables["eeg_sensitivity"]["groups"].any():
            results.figures["eeg_sensitivity"] = partial(figures.sensitivity, tables["eeg_sensitivity"])
    if "eeg_components" in tables:
        results.figures["eeg_components"] = partial(figures.components, sessions)
    rows = [(name, float(value), _PUBLISHED.get(name, np.nan)) for name, value in summary.items()]
    tables["eeg_summary"] = pd.DataFrame(rows, columns=["statistic", "value", "published"])
    flat = pd.json_normalize(chosen.model_dump(mode="json"), max_level=1).iloc[0]
    tables["eeg_settings"] = pd.DataFrame(
        {"setting": flat.index, "value": [json.dumps(v, default=float) for v in flat]}
    )
    tables["eeg_notes"] = pd.DataFrame({"note": notes}, dtype=object)
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=2)
    return results


def _counts(pooled: Pool) -> dict[str, float]:
    cells = pooled.kept.groupby(["participant", *APPROACH_COLUMNS]).size()
    recorded = (pooled.trials["reason"] != "no usable recording").sum()
    return {
        "participants included": pooled.participants["included"].sum(),
        "trials per participant and condition": cells.mean(),
        "trials rejected for blinks (%)": 100 * pooled.participants["blinks"].sum() / (recorded or np.nan),
    }


def _erp_tables(pooled: Pool, settings: EegSettings) -> dict[str, pd.DataFrame]:
    averages = {name: erps.grand_average(pooled.kept, signal) for name, signal in pooled.signals.items()}
    tests = {name: erps.running_anova(pooled.kept, pooled.signals[name], settings) for name in ("response", "plain")}
    return {
        table: pd.concat(parts, names=["signal", None]).reset_index("signal").reset_index(drop=True)
        for table, parts in (("eeg_erps", averages), ("eeg_erp_anova", tests))
    }


def _add_onsets(
    tables: dict[str, pd.DataFrame],
    pooled: Pool,
    looming: pd.DataFrame,
    settings: EegSettings,
    jobs: Jobs,
    notes: list[str],
) -> dict[str, float]:
    """Returns the headline numbers."""
    signal, options = pooled.signals["response"], settings.onsets
    groups, people = onsets.find_onsets(pooled.kept, signal, options)
    used = groups[groups["used"]].reset_index(drop=True)
    counts = used["participant"].value_counts()
    people.insert(2, "onsets", people["participant"].map(counts).fillna(0).astype("Int64"))
    tables["eeg_participants"] = tables["eeg_participants"].merge(people, how="left", on="participant")
    labels = (pooled.kept["session"] + ":" + pooled.kept["trial"].astype(str)).to_numpy()
    tables["eeg_onsets"] = groups.assign(members=[" ".join(labels[members]) for members in groups["members"]])
    tables["eeg_sensitivity"] = onsets.sensitivity(pooled.kept, signal, pooled.signals["plain"], options)
    summary = {
        "CPP at the response (µV)": erps.participant_erps(pooled.kept, signal)[0.0].mean(),
        "participants with CPP onsets": len(counts),
        "groups of trials without a valid onset (%)": 100 * groups["invalid"].notna().mean(),
        "onsets analysed": len(used),
    }
    if used.empty:
        return summary
    tables["eeg_onset_conditions"] = means = onsets.condition_means(used)
    summary["CPP onset from the response (ms)"] = 1000 * means["relative_onset_s"].mean()
    summary["the same, in each participant's average of all trials (ms)"] = 1000 * people["average_onset_s"].mean()
    if len(means) > 1:
        largest_s = np.ptp(means["relative_onset_s"])
        upper_s = np.percentile(onsets.largest_differences(used, options.resamples, settings.seed), 97.5)
        test = onsets.onset_anova(used)
        tables["eeg_onset_effect"] = test.assign(largest_difference_s=largest_s, upper_limit_s=upper_s)
        summary |= {
            "largest difference in onset between conditions (ms)": 1000 * largest_s,
            "upper 95% limit of that difference (ms)": 1000 * upper_s,
            "effect of condition on onset: F": test["F"].max(),
            "effect of condition on onset: p": test["p"].max(),
        }
    if options.models:
        notes += [
            f"Participant {name} has too few onsets to fit models to." for name in counts.index[counts < MIN_HITS]
        ]
    tables |= fit_onsets(used, pooled.kept, looming, settings, jobs)
    for _, row in tables.get("eeg_onset_comparison", pd.DataFrame()).iterrows():
        summary[f"summed ΔAIC of fits to onsets, {row['comparison']}"] = row["sum_delta_aic"]
    return summary
