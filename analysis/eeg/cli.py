"""The commands `eeg` and `simulate-eeg`. Heavy imports wait until they are needed."""

from pathlib import Path
from typing import Annotated

import typer

from protocols.errors import UserError, reported_errors

Folder = Annotated[Path, typer.Argument(help="The data folder.")]


def eeg(
    data: Folder,
    out: Annotated[Path, typer.Option(help="The folder for tables and figures.")],
    recordings: Annotated[
        list[Path] | None, typer.Argument(help="Recordings, or folders of them. Default: those in the data folder.")
    ] = None,
    settings: Annotated[Path | None, typer.Option(help="A YAML file. Default: the paper's settings.")] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Processes, of about 2 GB each. Default: all cores that memory allows.")
    ] = None,
) -> None:
    """From EEG recordings of the looming task to ERPs, CPP onsets and model fits."""
    from analysis.eeg.settings import load_settings

    with reported_errors():
        chosen = load_settings(settings)  # so that a mistake in them comes at once
        out.mkdir(parents=True, exist_ok=True)

        from analysis.eeg.study import OUTPUTS, analyze
        from analysis.jobs import Jobs
        from analysis.terminal import show

        results = analyze(data, recordings or (), chosen, Jobs(workers, progress=True))
        # An earlier run's onsets must not stand beside this run's finding that there are none.
        for name in OUTPUTS:
            for suffix in ("tsv", "png", "svg"):
                (out / f"{name}.{suffix}").unlink(missing_ok=True)
        results.save(out)
        show(results, out)
        if not results.tables["eeg_participants"]["included"].any():
            raise UserError(f"No participant could be analysed. The reasons are in {out / 'eeg_participants.tsv'}.")


def simulate_eeg(
    data: Folder,
    participant: Annotated[list[str] | None, typer.Option(help="Repeat it for several. Default: everyone.")] = None,
    task: Annotated[str, typer.Option(help="looming, oneball, twoball, or 'all'.")] = "looming",
    rate_hz: Annotated[int, typer.Option(min=256, max=4096, help="The sampling rate.")] = 1024,
    cpp_uv: Annotated[float, typer.Option(min=0, max=100, help="The CPP's height; 0 for none.")] = 20.0,
    cpp_onset_s: Annotated[float, typer.Option(min=-0.9, max=-0.05, help="When it passes 30% of that.")] = -0.25,
    mains_hz: Annotated[float, typer.Option(min=15, max=100, help="The mains frequency.")] = 50.0,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Make up a BioSemi recording for each simulated session, where 'eeg' will find it."""
    from analysis.eeg.synthetic import simulate_recording
    from analysis.loading import load_sessions

    with reported_errors():
        trials = load_sessions(data)
        wanted = {name.removeprefix("sub-") for name in participant or trials["participant"].unique()}
        if unknown := wanted - set(trials["participant"]):
            raise UserError(
                f"{data} has no participant {min(unknown)}. It has: {', '.join(trials['participant'].unique())}."
            )
        own = trials[trials["participant"].isin(wanted)]
        logs = own["file"][(own["task"] == task.lower()) | (task.lower() == "all")].unique()
        if not len(logs):
            raise UserError(f"There is no '{task}' session here. Set --task to: {', '.join(own['task'].unique())}.")
        for log in logs:
            truth = simulate_recording(
                log, rate_hz=rate_hz, cpp_uv=cpp_uv, cpp_onset_s=cpp_onset_s, mains_hz=mains_hz, seed=seed
            )
            print(f"Saved the SIMULATED recording {truth['path']}")
