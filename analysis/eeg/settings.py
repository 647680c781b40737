"""The schema of the EEG settings. Their defaults and meanings are in `defaults.yaml`."""

import os
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from analysis.looming.models import check_model
from protocols.document import read_document
from protocols.errors import UserError
from protocols.settings import FormatVersion, Positive, SettingError, Settings

DEFAULTS = Path(__file__).with_name("defaults.yaml")


def _rising(span: tuple[float, float]) -> tuple[float, float]:
    if not -30 <= span[0] < span[1] <= 30:
        raise ValueError("give [start, end] in seconds, with the start first, and both within 30 s.")
    return span


def _model(name: str) -> str:
    try:
        return check_model(name)
    except UserError as error:
        raise ValueError(str(error)) from None


Span = Annotated[tuple[float, float], AfterValidator(_rising)]
Model = Annotated[str, AfterValidator(_model)]
Share = Annotated[float, Field(gt=0, lt=1)]
Order = Annotated[int, Field(ge=10, le=100_000)]
Pair = Annotated[tuple[str, ...], Field(max_length=2)]


class Channels(Settings):
    montage: str
    rename: dict[str, str]
    ignore: tuple[str, ...]
    bad: tuple[str, ...]
    cpp: Annotated[tuple[str, ...], Field(min_length=1)]
    vertical_eog: Pair
    horizontal_eog: Pair
    photodiode: str | None
    trigger: str | None


class Preprocessing(Settings):
    resample_hz: Annotated[float, Field(ge=100, le=5000)]
    mains_hz: Annotated[float, Field(ge=15, le=400)] | None
    ransac: bool
    lowpass_hz: Positive
    lowpass_order: Order
    highpass_hz: Positive | None
    highpass_order: Order
    kaiser_beta: Annotated[float, Field(ge=0, le=20)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.highpass_hz or 0) < self.lowpass_hz < self.resample_hz / 2:
            raise SettingError(("lowpass_hz",), "must lie between highpass_hz and half of resample_hz.")
        return self


class Ocular(Settings):
    reject_uv: Positive
    ica_components: Annotated[int, Field(ge=0)]
    min_correlation: Share
    max_removed: Annotated[int, Field(ge=0)]


class Epochs(Settings):
    stimulus_s: Span
    baseline_s: Span
    response_s: Span
    maps_s: Annotated[tuple[float, ...], Field(min_length=1, max_length=6)]


class Erps(Settings):
    min_trials: Annotated[int, Field(ge=2)]
    anova_step_s: Annotated[float, Field(ge=0.004, le=0.5)]
    alpha: Share


class Onsets(Settings):
    rate_hz: Annotated[float, Field(ge=10, le=250)]
    group_size: Annotated[int, Field(ge=1)]
    fraction: Share
    window_s: Annotated[float, Field(ge=0.1)]
    min_peak_uv: Annotated[float, Field(ge=0)]
    min_effect: float
    effect_from_s: Annotated[float, Field(lt=0)]
    resamples: Annotated[int, Field(ge=100, le=10**7)]
    models: tuple[Model, ...]


class Evidence(Settings):
    model: Model
    sensory_share: Annotated[float, Field(ge=0, le=1)]
    second_stage_slope: Positive


class JointAbc(Settings):
    draws: Annotated[int, Field(ge=0, le=10**8)]
    models: tuple[Model, ...]
    early_s: Span
    peak_s: Span
    erp_weight_s: Positive


class EegSettings(Settings):
    format_version: FormatVersion
    channels: Channels
    preprocessing: Preprocessing
    ocular: Ocular
    epochs: Epochs
    erps: Erps
    onsets: Onsets
    evidence: Evidence
    joint_abc: JointAbc
    seed: Annotated[int, Field(ge=0, lt=2**32)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        first_s, last_s = self.epochs.response_s
        needed = {
            ("epochs", "maps_s"): self.epochs.maps_s,
            ("onsets", "window_s"): (-self.onsets.window_s, 0),
            ("onsets", "effect_from_s"): (self.onsets.effect_from_s,),
            ("joint_abc", "early_s"): self.joint_abc.early_s,
            ("joint_abc", "peak_s"): self.joint_abc.peak_s,
        }
        for location, times_s in needed.items():
            if min(times_s) < first_s or max(times_s) > last_s:
                raise SettingError(location, "reaches beyond epochs.response_s. Change one of them.")
        return self


SettingsSource = EegSettings | str | os.PathLike[str] | None


def load_settings(source: SettingsSource = None) -> EegSettings:
    """The defaults, with a file's values on top. `demo.yaml` names the bundled one, unless there is such a file."""
    if isinstance(source, EegSettings):
        return source
    defaults = read_document(DEFAULTS)
    if source is None:
        return defaults.validate(EegSettings)
    path = next((each for each in (Path(source), DEFAULTS.parent / source) if each.is_file()), None)
    if path is None:
        raise UserError(f"There is no settings file {source}. Check the path; {DEFAULTS} is one to copy from.")
    settings = read_document(path).validate(EegSettings, defaults.data)
    if (montage := path.parent / settings.channels.montage).is_file():
        channels = settings.channels.model_copy(update={"montage": str(montage.resolve())})
        return settings.model_copy(update={"channels": channels})
    return settings
