"""`run-session`, `check-rig` and `replay-trial`. Heavy imports wait, so that help and mistakes come at once."""

import json
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from protocols.assignments import parse_assignments
from protocols.errors import UserError, reported_errors

if TYPE_CHECKING:
    from experiment.rig import Rig


def _new_app() -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


app, check_app, replay_app = _new_app(), _new_app(), _new_app()

Protocols = Annotated[
    list[str] | None, typer.Option(metavar="FILE", help="A protocol file or a bundled one's name. Repeat for several.")
]
RigOption = Annotated[
    Path | None, typer.Option(help="A rig file or a saved rig's name. Default: the one called 'rig'.")
]


def _rig(path: Path | None) -> "Rig":
    from experiment.rig import load_rig
    from experiment.rig_questions import default_rig

    return load_rig(path) if path else default_rig()


@app.command()
def run_session(
    protocol: Protocols = None,
    participant: Annotated[str | None, typer.Option(metavar="ID", help="Letters and digits. Default: ask.")] = None,
    session: Annotated[int | None, typer.Option(min=1, max=9999, help="Default: the participant's next.")] = None,
    rig: RigOption = None,
    out: Annotated[Path | None, typer.Option(help="The data folder. Default: data, or data-simulated.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Fixes trial order and jitter. Default: a new one.")] = None,
    max_trials: Annotated[int | None, typer.Option(min=1, help="Stop each task once its log has this many.")] = None,
    notes: Annotated[str, typer.Option(help="Kept in the log.")] = "",
    resume: Annotated[bool, typer.Option("--resume", help="Go on with an unfinished session.")] = False,
    practice: Annotated[bool, typer.Option("--practice", help="Try it out: no hardware, and nothing is kept.")] = False,
    autopilot: Annotated[bool, typer.Option("--autopilot", help="A virtual participant, on the real rig.")] = False,
    simulate: Annotated[bool, typer.Option("--simulate", help="A virtual participant, rig and clock.")] = False,
    observer: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE,...", help="Parameters of the virtual participant.")
    ] = None,
    link: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run a session and write its log."""
    from experiment.link import Link
    from experiment.operator import Operator
    from experiment.rig import load_rig, practice_rig
    from protocols.loading import load_protocol

    source = "simulated" if simulate else "autopilot" if autopilot else "human"
    operator = Operator(Link(link) if link else None, every_trial=not simulate)
    with reported_errors(), ExitStack() as stack:
        if link:
            stack.enter_context(Link(link).hold())
        if (simulate and (autopilot or practice)) or (practice and resume):
            raise UserError(
                "--simulate goes with neither --autopilot nor --practice, and a practice cannot be resumed."
            )
        if observer and source == "human":
            raise UserError("--observer sets the virtual participant. Add --autopilot or --simulate, or leave it out.")
        if not protocol and not resume:
            raise UserError("Say what to run, such as --protocol looming.yaml, one-ball.yaml or two-ball.yaml.")
        files, params = [load_protocol(name) for name in protocol or []], parse_assignments(observer or [])
        out = out or Path("data" if source == "human" else "data-simulated")
        if practice:
            hardware: Rig | None = practice_rig(load_rig(rig) if rig else None)
            out, participant = Path(stack.enter_context(tempfile.TemporaryDirectory())), "practice"
        else:
            hardware = None if simulate and not rig else _rig(rig)
        if participant is None and source == "human" and not resume and sys.stdin.isatty():
            from experiment.dataset import next_participant

            participant = str(typer.prompt("Participant ID", default=next_participant(out)))

        # A flag, not an exception: a signal must not cut a write or a pulse short.
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), lambda *_: setattr(operator, "interrupted", True))
        from experiment.plan import Request
        from experiment.run import run

        request = Request(
            files, source, hardware, out, participant, session, seed, max_trials, params, resume, practice, notes
        )
        reason = run(request, operator)
    raise typer.Exit(130 if reason == "interrupted" else 0)


@check_app.command()
def check_rig(
    rig: RigOption = None,
    protocol: Protocols = None,
    out: Annotated[Path, typer.Option(help="The data folder whose disk is checked.")] = Path("data"),
    long: Annotated[bool, typer.Option("--long", help="Also send each trigger bit, flash a patch and beep.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the checks as one line of JSON.")] = False,
) -> None:
    """Check the screen, keyboard, sound, trigger devices and disk. Exits with 1 if anything fails."""
    from protocols.loading import load_protocol

    with reported_errors():
        files, hardware = [load_protocol(name) for name in protocol or []], _rig(rig)
        from experiment import check_rig

        checks = check_rig.check_rig(hardware, out, files, long)
    print(json.dumps([vars(check) for check in checks]) if as_json else "\n".join(map(str, checks)))
    raise typer.Exit(any(check.status == "failed" for check in checks))


@replay_app.command()
def replay_trial(
    events: Annotated[Path, typer.Argument(help="A session's events.tsv, in its data folder.")],
    trial: Annotated[int, typer.Option(min=1, help="The trial's number.")],
    out: Annotated[Path, typer.Option(help="A .gif or .mp4 file.")],
    width_px: Annotated[int, typer.Option(min=64, max=3840, help="Of the film.")] = 960,
    view_cm: Annotated[float | None, typer.Option(min=1, help="The width of glass to show. Default: all.")] = None,
) -> None:
    """Turn a logged trial into a film, with the code that drew it."""
    from experiment.replay import replay

    with reported_errors():
        replay(events, trial, out, width_px, view_cm)
    print(f"Saved {out}")
