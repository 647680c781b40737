"""Building blocks for the schemas of protocols and rigs."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from protocols.errors import suggest

Location = tuple[str | int, ...]


class SettingError(ValueError):
    """A mistake at `location`, counted from the section whose validator raises it.

    `also` is a second setting that shares the blame.
    """

    def __init__(self, location: Location, message: str, also: Location | None = None) -> None:
        super().__init__(message)
        self.locations = [location] if also is None else [also, location]


class Settings(BaseModel):
    """A frozen section of a file that refuses unknown keys and names the nearest known one."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        for key, value in data.items() if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise SettingError((key,), f"unknown key. {suggest(key, cls.model_fields)}")
            if isinstance(value, bool) and cls.model_fields[key].annotation in (int, float):
                raise SettingError((key,), "expected a number, found true or false.")
        return data


def fold_case(value: Any) -> Any:
    """Let a fixed word be typed in any letter case."""
    return str(value).strip().lower() if isinstance(value, str | int) else value


# The names that PsychoPy gives to the same key on Linux, Windows and macOS.
KEY_NAMES = (
    *("space", "return", "escape", "tab", "backspace", "delete", "home", "end", "pageup", "pagedown"),
    *("up", "down", "left", "right", "lshift", "lctrl", "comma", "period", "slash", "semicolon", "minus", "equal"),
    *"abcdefghijklmnopqrstuvwxyz0123456789",
    *(f"num_{digit}" for digit in range(10)),
    *(f"f{number}" for number in range(1, 13)),
)


def _known_key(name: str) -> str:
    name = {"enter": "return", "esc": "escape", "spacebar": "space"}.get(name, name)
    if name not in KEY_NAMES:
        raise ValueError(f"'{name}' is not the name of a key. {suggest(name, KEY_NAMES)}")
    return name


def _one_byte(code: int) -> int:
    if not 1 <= code <= 255:
        raise ValueError(f"trigger code {code} is out of range. Use 1 to 255: a code is one byte, and 0 means none.")
    return code


def _readable_version(version: int) -> int:
    if version != 1:
        raise ValueError(f"this release reads format version 1, not {version}. Install a newer release.")
    return version


Key = Annotated[str, BeforeValidator(fold_case), AfterValidator(_known_key)]
Code = Annotated[int, AfterValidator(_one_byte)]
FormatVersion = Annotated[int, AfterValidator(_readable_version)]
Phase = Annotated[Literal["demo", "practice", "main"], BeforeValidator(fold_case)]
Positive = Annotated[float, Field(gt=0)]
Seconds = Annotated[float, Field(ge=0, le=120)]
Duration = Annotated[float, Field(ge=0.05, le=120)]
_Level = Annotated[int, Field(ge=0, le=255)]
Rgb = tuple[_Level, _Level, _Level]
