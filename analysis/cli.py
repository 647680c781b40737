"""`analyze-sessions`. Heavy imports wait until they are needed, so that help and mistakes come at once."""

import atexit
import gc
import os
import sys
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from analysis.eeg.cli import eeg, simulate_eeg
from protocols.assignments import parse_assignments
from protocols.errors import UserError, reported_errors

if TYPE_CHECKING:
    from analysis.jobs import Jobs
    from analysis.results import Results

app = typer.Typer(
    help="Analyse sessions and EEG, and plan studies.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Data = Annotated[list[Path], typer.Argument(help="Data folders or files.")]
Out = Annotated[Path, typer.Option(help="The folder for tables and figures.")]
Seed = Annotated[int, typer.Option(min=0, help="For whatever is simulated or resampled.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Processes to use. Default: all cores.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
Params = Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE,...", help="Model parameters.")]


@app.callback()
def _begin() -> None:
    gc.set_threshold(50_000)  # by default, collecting takes a tenth of a short run, most of it during imports
    atexit.register(gc.freeze)  # and as much again on the way out


app.command()(eeg)
app.command()(simulate_eeg)


def _jobs(workers: int | None, scheduler: str | None) -> "Jobs":
    from analysis.jobs import Jobs

    return Jobs(workers, scheduler, progress=True)


def _deliver(results: "Results", out: Path | None) -> None:
    from analysis.terminal import show

    if out:
        results.save(out)
    show(results, out)


@app.command()
def fit(
    paths: Data,
    out: Out,
    models: Annotated[str, typer.Option(help="Looming models, with commas between, or 'all'.")] = "T,A,AV",
    method: Annotated[str, typer.Option(help="exact, or the paper's grid or abc.")] = "exact",
    include_catch: Annotated[bool, typer.Option("--include-catch", help="Fit looming catch trials too.")] = False,
    non_decision: Annotated[bool, typer.Option("--non-decision", help="Ball tasks: fit a non-decision time.")] = False,
    priors: Annotated[Path | None, typer.Option(help="For grid and abc. Default: the bundled priors.")] = None,
    draws: Annotated[int, typer.Option(min=100, max=10**8, help="For abc, for each model.")] = 500_000,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit the models of every task in the data."""
    from analysis.fitting import fit_all, save_fit
    from analysis.loading import load_sessions
    from analysis.terminal import show

    with reported_errors():
        out.mkdir(parents=True, exist_ok=True)
        options = {
            "models": models,
            "method": method.lower(),
            "include_catch": include_catch,
            "priors": priors,
            "draws": draws,
        }
        trials = load_sessions(paths)
        results = fit_all(trials, options, non_decision, seed, _jobs(workers, scheduler))
        save_fit(results, trials, out)
        show(results, out)


@app.command()
def report(
    paths: Data,
    out: Annotated[Path | None, typer.Option(help="A folder or .html file. Default: the data's derivatives.")] = None,
    fits: Annotated[Path | None, typer.Option(help="A folder from 'fit'. Default: the report's own.")] = None,
    eeg_folder: Annotated[
        Path | None, typer.Option("--eeg", help="A folder from 'eeg'. Default: the report's own.")
    ] = None,
    open_it: Annotated[bool, typer.Option("--open", help="Show it in the browser.")] = False,
    workers: Workers = None,
) -> None:
    """Write one HTML file with findings, data quality, figures and methods. It fits whatever is not fitted yet."""
    from analysis.report import write_report

    with reported_errors():
        page = write_report(paths, out, fits, eeg_folder, _jobs(workers, None))
    print(f"Saved {page}")
    # Without a desktop, a text browser would take over the terminal.
    if open_it and (sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}):
        webbrowser.open(page.absolute().as_uri())


@app.command()
def predict(
    distance_m: Annotated[float | None, typer.Option(help="Distance at the start of the approach.")] = None,
    deceleration_mps2: Annotated[float, typer.Option(help="The lead car's deceleration.")] = 0,
    closing_speed_mps: Annotated[float, typer.Option(help="Closing speed at the start.")] = 0,
    trajectory: Annotated[Path | None, typer.Option(help="Instead: a table with time_s and distance_m.")] = None,
    width_m: Annotated[float, typer.Option(help="The lead car's width.")] = 1.85,
    wait_s: Annotated[float, typer.Option(help="How long it is watched before the approach.")] = 2.5,
    model: Annotated[str, typer.Option(help="One of the nine looming models.")] = "AV",
    params: Params = None,
    fits: Annotated[Path | None, typer.Option(help="Instead: a folder from 'fit', or its looming_fits.tsv.")] = None,
    participant: Annotated[str | None, typer.Option(help="Whose fit to use. Default: everyone's.")] = None,
    threshold_radps: Annotated[
        float | None, typer.Option(help="Default: the fitted mean at response, or 0.003.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for tables and a figure.")] = None,
) -> None:
    """Predict when an approach is detected, beside what a fixed threshold says."""
    from analysis.looming import prediction, saved_fits, scenarios

    with reported_errors():
        if bool(params) == bool(fits):
            raise UserError(
                "Give either --fits, or --params such as gain=900,gain_cv=0.3,sigma=0.2,non_decision_s=0.3."
            )
        basis = (
            saved_fits.read_fits(fits, model, participant)
            if fits
            else saved_fits.Basis([parse_assignments(params or [])])
        )
        results = prediction.predict(
            model,
            basis.params,
            distance_m=distance_m,
            deceleration_mps2=deceleration_mps2,
            closing_speed_mps=closing_speed_mps,
            trajectory=scenarios.read_trajectory(trajectory) if trajectory else None,
            width_m=width_m,
            wait_s=wait_s,
            threshold_radps=threshold_radps or basis.threshold_radps,
            fitted_conditions=basis.conditions,
        )
        results.simulated = basis.simulated
        _deliver(results, out)


@app.command()
def recover(
    protocol: Annotated[str, typer.Option(metavar="FILE", help="A protocol file or a bundled one's name.")],
    out: Out,
    models: Annotated[str | None, typer.Option(help="Looming models to tell apart. Default: T,A,AV.")] = None,
    params: Params = None,
    trials: Annotated[list[int] | None, typer.Option(help="Trials per participant; repeat to compare.")] = None,
    repeats: Annotated[int, typer.Option(min=2, max=10_000, help="Simulated participants in each case.")] = 40,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Before collecting data: parameter recovery, coverage, model confusion and power."""
    from analysis import recovery
    from protocols.loading import load_protocol

    with reported_errors():
        design, values = load_protocol(protocol).protocol, parse_assignments(params or [])
        out.mkdir(parents=True, exist_ok=True)
        _deliver(recovery.recover(design, models, values, trials, repeats, seed, _jobs(workers, scheduler)), out)


@app.command()
def priors(
    out: Annotated[Path, typer.Option(help="The JSON file to write, for 'fit --priors'.")],
    models: Annotated[str, typer.Option(help="With commas between, or 'all'.")] = "all",
    draws: Annotated[int, typer.Option(min=100, max=10**8, help="For each model.")] = 300_000,
    seed: Seed = 1,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Derive the looming paper's priors from the test-track study. The defaults give the bundled ones."""
    import json

    from analysis.looming.models import check_models
    from analysis.looming.priors import derive_priors

    with reported_errors():
        out.parent.mkdir(parents=True, exist_ok=True)
        derived = derive_priors(check_models(models), draws, seed, _jobs(workers, scheduler))
        out.write_text(json.dumps(derived, indent=1) + "\n", encoding="utf-8")
        print(f"Saved {out}")
