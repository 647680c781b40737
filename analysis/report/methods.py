"""A methods paragraph for each way in which sessions were run, from what their logs recorded."""

from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from protocols.balls import BallProtocol
from protocols.errors import UserError
from protocols.layout import SessionPaths, read_sidecar
from protocols.loading import stored_protocol
from protocols.looming import LoomingProtocol

_ESTIMATION = {
    "exact": "by maximum likelihood, on the exact distribution of response times with 1% contaminants",
    "grid": "by a grid search on response times in 0.25 s bins, with exact bin probabilities",
    "abc": "by rejection sampling on five response-time quantiles for each condition",
}


def paragraphs(trials: pd.DataFrame, tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    ways: dict[str, int] = {}
    for file in trials["file"].unique():
        paths = SessionPaths.of(Path(file))
        try:
            text = _how(paths, read_sidecar(Path(file))) if paths else None
        except (UserError, KeyError, TypeError):
            text = None
        text = text or "No protocol or rig is recorded with these data."
        ways[text] = ways.get(text, 0) + 1
    for text, count in ways.items():
        yield f"({count} file{'s' * (count > 1)}.) {text}"
    analysis = [
        f"Data were analysed with Collision Lab {version('collision-lab')}, leaving out demonstration and practice."
    ]
    if (fits := tables.get("looming_fits")) is not None:
        how = _ESTIMATION.get(fits["method"].iloc[0], "")
        analysis.append(
            f"Looming models {_listed(fits['model'].unique())} (Markkula et al. 2021) were fitted to each "
            f"participant {how}."
        )
    if "timing_fits" in tables:
        analysis.append(
            "The bias α and noise σ of a drift-diffusion clock (Daneshi et al. 2019) were fitted to each participant "
            "and ball by maximum likelihood, with a fitted share of contaminants and with missing presses censored."
        )
    if "eeg_settings" in tables:
        analysis.append(
            "EEG was joined to the logs by its triggers, and preprocessed and analysed after Markkula et al. (2021), "
            "with ocular components chosen by their correlation with the EOG. The EEG section lists every setting."
        )
    yield " ".join(analysis)


def _listed(values: Iterable[Any], word: str = "and") -> str:
    *others, last = (f"{value:g}" if isinstance(value, float) else str(value) for value in dict.fromkeys(values))
    return f"{', '.join(others)} {word} {last}" if others else last


def _how(paths: SessionPaths, sidecar: Mapping[str, Any]) -> str:
    protocol, screen, versions = (
        stored_protocol(paths, sidecar).protocol,
        sidecar["StimulusPresentation"],
        sidecar["Versions"],
    )
    main = [block for block in protocol.schedule(0) if block.phase == "main"]
    planned = sum(len(block.trials) for block in main)
    parts = [f"The protocol had {planned} main trials in {len(main)} block{'s' * (len(main) != 1)}, in random order."]
    if isinstance(protocol, LoomingProtocol):
        conditions = _listed(
            (f"{c.deceleration_mps2:g} m/s² from {c.distance_m:g} m" for c in protocol.conditions), "or"
        )
        waits = _listed(
            sorted(wait for plan in protocol.blocks if plan.phase == "main" for wait in plan.waits_s) or ["no"], "or"
        )
        catch = sum(design.wait_s is None for block in main for design in block.trials)
        parts.append(
            f"After {protocol.fixation.duration_s:g} s of fixation, the rear of a car "
            f"{protocol.car.width_m:g} m wide appeared, "
            f"and after {waits} s it decelerated at {conditions}. In {catch} catch trials it kept its distance for "
            f"{protocol.ending.catch_s:g} s. The task was to press {protocol.keys.respond} on seeing it come closer."
        )
    elif isinstance(protocol, BallProtocol):
        parts.append(
            f"On each trial, {protocol.ball_count} ball{'s' * (protocol.ball_count > 1)} of "
            f"{protocol.ball.diameter_cm:g} cm "
            f"moved at {_listed(protocol.speeds_cmps, 'or')} cm/s for "
            f"{_listed(t.visible_s for t in protocol.tracks)} s and "
            f"passed behind an occluder. The task was to press {protocol.keys.respond} when each would reach a line "
            f"{_listed(protocol.lines_cm, 'or')} cm further on."
        )
    if sidecar["Source"] != "human":
        parts.append(
            f"Responses were SIMULATED, with {_listed(f'{k} {v:g}' for k, v in sidecar['VirtualParticipant'].items())}."
        )
    width_px, height_px = screen["ScreenResolution"]
    parts.append(
        f"The {'simulated ' * (sidecar['Source'] == 'simulated')}screen was {100 * screen['ScreenSize'][0]:g} cm wide "
        f"({width_px} × {height_px} px, {screen['ScreenRefreshRate']:g} Hz) and was seen from "
        f"{protocol.viewing_distance_m:g} m."
    )
    if sidecar["Source"] != "simulated":
        rig = sidecar["Rig"]
        parts.append("" if rig["screen"]["vsync"] else "Frames were paced by software, without vsync.")
        parts.append("" if rig["audio"] else "No tones were played.")
        parts.append(f"Triggers went to {_listed(t['device'] for t in rig['triggers'])}." if rig["triggers"] else "")
    parts.append(f"Software: Collision Lab {versions['collision-lab']}, PsychoPy {versions['psychopy']}.")
    return " ".join(filter(None, parts))
