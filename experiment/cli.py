"""`run-session`. Heavy imports wait until they are needed, so that help and mistakes come at once."""

import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from protocols.errors import UserError, reported_errors

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command()
def run_session(
    protocol: Annotated[
        list[str], typer.Option(metavar="FILE", help="A protocol file or a bundled one's name. Repeat to run several.")
    ],
    participant: Annotated[str | None, typer.Option(metavar="ID", help="Letters and digits. Default: ask.")] = None,
    session: Annotated[int | None, typer.Option(min=1, help="Default: the participant's next free number.")] = None,
    rig: Annotated[Path | None, typer.Option(help="The rig file. Default: this computer's saved rig.")] = None,
    out: Annotated[Path | None, typer.Option(help="The data folder. Default: data, or data-simulated.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Fixes trial order and jitter. Default: a new one.")] = None,
    max_trials: Annotated[int | None, typer.Option(min=1, help="Stop after this many trials.")] = None,
    autopilot: Annotated[bool, typer.Option("--autopilot", help="A virtual participant, on the real rig.")] = False,
    simulate: Annotated[bool, typer.Option("--simulate", help="A virtual participant, rig and clock.")] = False,
    observer: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Set a parameter of the virtual participant.")
    ] = None,
) -> None:
    """Run a session and write its log."""
    from protocols.assignments import parse_assignments
    from protocols.loading import load_protocol

    with reported_errors():
        if autopilot and simulate:
            raise UserError("Choose either --autopilot or --simulate.")
        source = "simulated" if simulate else "autopilot" if autopilot else "human"
        if observer and source == "human":
            raise UserError("--observer sets the virtual participant. Add --autopilot or --simulate, or leave it out.")
        files = [load_protocol(name) for name in protocol]
        params = parse_assignments(observer or [])

        from experiment.rig import load_rig
        from experiment.rig_questions import default_rig

        hardware = load_rig(rig) if rig else None if simulate else default_rig()
        out = out or Path("data" if source == "human" else "data-simulated")

        from experiment.dataset import next_participant
        from experiment.run import Request, run
        from experiment.session import Operator

        if participant is None:
            participant = next_participant(out)
            if source == "human" and sys.stdin.isatty():
                participant = str(typer.prompt("Participant ID", default=participant))

        operator = Operator(tell=_tell)
        # A flag, not an exception: a signal must not cut a write or a pulse short.
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), lambda *_: setattr(operator, "interrupted", True))
        reason = run(Request(files, source, hardware, out, participant, session, seed, max_trials, params), operator)
    raise typer.Exit(130 if reason == "interrupted" else 0)


def _tell(message: str) -> None:
    with suppress(OSError):  # a closed terminal or a full disk must not end the session
        typer.echo(message)
