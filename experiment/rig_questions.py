"""Finding the rig when none is named: the saved one, or else questions at the terminal."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, get_args

import typer
from pydantic import ValidationError
from serial.tools.list_ports import comports

from experiment.rig import (
    HELP,
    NEEDS,
    DeviceName,
    Rig,
    ScreenSettings,
    TriggerDevice,
    default_rig_path,
    load_rig,
    save_rig,
)
from protocols.errors import UserError

Answer = TypeVar("Answer")

_EXAMPLE = """\
    screen: {width_cm: 53, refresh_hz: 60, vsync: true}   # measure the lit area's width
    audio: true
    triggers:                                             # [] for none
      - {device: biosemi, port: COM3}
      - {device: lsl}"""


def default_rig() -> Rig:
    path = default_rig_path()
    if path.exists():
        print(f"Rig: {path}")
        return load_rig(path)
    if not sys.stdin.isatty():
        raise UserError(
            "No rig is set up, and there is no terminal at which to ask. Run this once in a terminal, or write a file "
            f"like this with your own values, and name it with --rig or save it as {path}:\n\n{_EXAMPLE}"
        )
    print("No rig is set up on this computer yet. You will be asked this only once.")
    rig = Rig(screen=_until_valid(_screen), audio=typer.confirm("Play the tones?", default=None), triggers=())
    print(f"Trigger devices: {', '.join(get_args(DeviceName))}")
    print(f"Serial ports found: {', '.join(port.device for port in comports()) or 'none'}")
    while larger := _until_valid(partial(_with_another_device, rig)):
        rig = larger
    save_rig(rig, path)
    print(f"Saved as {path}. Edit or delete that file if the hardware changes.")
    return rig


def _until_valid(ask: Callable[[], Answer]) -> Answer:
    while True:
        try:
            return ask()
        except ValidationError as error:
            print("\n".join(f"  {' '.join(map(str, detail['loc']))}: {detail['msg']}" for detail in error.errors()))


def _screen() -> ScreenSettings:
    questions = {
        "width_cm": "Width of the screen's lit area, in cm (measure it; not the diagonal)",
        "refresh_hz": "Refresh rate of the screen, in Hz",
    }
    return ScreenSettings.model_validate({key: typer.prompt(text).replace(",", ".") for key, text in questions.items()})


def _with_another_device(rig: Rig) -> Rig | None:
    name = typer.prompt(f"{'Another t' if rig.triggers else 'T'}rigger device, or 'none'").strip().lower()
    if name == "none":
        return None
    answers: dict[str, Any] = {"device": name}
    for key in NEEDS.get(name, ("port",)) if name in get_args(DeviceName) else ():
        answers[key] = typer.prompt(f"{key} ({HELP[key]})").strip()
    return Rig(screen=rig.screen, audio=rig.audio, triggers=(*rig.triggers, TriggerDevice.model_validate(answers)))
