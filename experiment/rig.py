"""One lab's hardware, as written in a rig file."""

from pathlib import Path
from typing import Annotated, Literal, Self

import platformdirs
from pydantic import BeforeValidator, Field, model_validator
from ruamel.yaml import YAML

from protocols.document import read_document
from protocols.errors import UserError
from protocols.settings import FormatVersion, SettingError, Settings, fold_case

DeviceName = Literal["biosemi", "triggerbox", "triggerbox-plus", "mmbt-s", "cedrus", "bbtk", "arduino", "lsl"]

_SERIAL = {"port", "pulse_ms", "gap_ms"}
# The settings that each device takes, and those among them that have no safe default.
_TAKES = {
    "lsl": {"name", "wait_for_recorder"},
    "biosemi": {"port", "gap_ms"},
    "mmbt-s": _SERIAL | {"latches"},
    "arduino": _SERIAL | {"latches", "baud", "boot_s"},
}
NEEDS = {"lsl": (), "mmbt-s": ("port", "latches"), "arduino": ("port", "baud", "latches")}
HELP = {
    "port": "the serial port, such as COM3 or /dev/ttyUSB0",
    "baud": "the baud rate that the board's program uses",
    "latches": "true if the lines stay high until a zero is sent (MMBT-S: switch at S), false if they clear themselves",
}


class TriggerDevice(Settings):
    device: Annotated[DeviceName, BeforeValidator(fold_case)]
    port: str = ""
    baud: int = Field(default=115_200, ge=2400)
    latches: bool = True
    pulse_ms: int = Field(default=8, ge=2, le=100)
    gap_ms: int = Field(default=4, ge=2, le=100)
    boot_s: float = Field(default=3, ge=0, le=20)
    name: str = Field(default="CollisionLab", min_length=1)
    wait_for_recorder: bool = True

    @property
    def label(self) -> str:
        return f"{self.device} {self.name if self.device == 'lsl' else self.port}"

    @model_validator(mode="after")
    def _settings_suit_the_device(self) -> Self:
        for key in sorted(self.model_fields_set - {"device"} - _TAKES.get(self.device, _SERIAL)):
            raise SettingError((key,), f"{self.device} has no such setting. Remove it.")
        for key in NEEDS.get(self.device, ("port",)):
            if key not in self.model_fields_set or getattr(self, key) == "":
                raise SettingError((key,), f"{self.device} needs this: {HELP[key]}.")
        return self


class ScreenSettings(Settings):
    width_cm: float = Field(ge=10, le=400)
    refresh_hz: float = Field(ge=24, le=1000)
    vsync: bool = True
    index: int = Field(default=0, ge=0)
    size_px: tuple[int, int] | None = None  # the panel's own, by which scaling is noticed
    photodiode_cm: float = Field(default=0, ge=0, le=10)  # a patch in the top left corner; 0 for none


class LabRecorderSettings(Settings):
    host: str = "127.0.0.1"
    port: int = Field(default=22345, ge=1, le=65535)
    folder: str = ""  # on the recorder's computer; by default, sourcedata/ in the data folder


class Rig(Settings):
    format_version: FormatVersion = 1
    screen: ScreenSettings
    audio: bool
    triggers: tuple[TriggerDevice, ...]
    labrecorder: LabRecorderSettings | None = None

    @model_validator(mode="after")
    def _devices_are_distinct(self) -> Self:
        seen = [device.port or device.name for device in self.triggers]
        for i, name in enumerate(seen):
            if name in seen[:i]:
                raise SettingError(("triggers", i), f"'{name}' is listed twice. Remove one.")
        return self

    def as_written(self) -> dict[str, object]:
        """Plain values that read back as this rig."""
        return {
            **self.model_dump(mode="json", exclude_none=True),
            "triggers": [
                device.model_dump(mode="json", include={"device"} | _TAKES.get(device.device, _SERIAL))
                for device in self.triggers
            ],
        }


def practice_rig(rig: Rig | None) -> Rig:
    """For trying a task out: no triggers, and any screen. Without a rig, sizes are those of a 53 cm screen."""
    width_cm, index = (rig.screen.width_cm, rig.screen.index) if rig else (53, 0)
    return Rig(
        screen=ScreenSettings(width_cm=width_cm, refresh_hz=60, vsync=False, index=index), audio=True, triggers=()
    )


def config_folder() -> Path:
    return platformdirs.user_config_path("collision-lab", appauthor=False)


def default_rig_path() -> Path:
    return config_folder() / "rig.yaml"


def saved_rigs() -> dict[str, Path]:
    """The rigs in the config folder, by name."""
    return {path.stem: path for path in sorted(config_folder().glob("*.yaml"))}


def load_rig(path: Path) -> Rig:
    """From a file, or by the name of a saved rig."""
    path = path if path.is_file() else saved_rigs().get(str(path), path)
    if not path.is_file():
        raise UserError(f"There is no rig file {path}. Check the path, or leave out --rig to be asked about the rig.")
    return read_document(path).validate(Rig)


def save_rig(rig: Rig, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    YAML().dump(rig.as_written(), path)
