"""Which channel is which, and where it sits on the head."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mne
import numpy as np

from analysis.eeg.settings import Channels
from protocols.errors import UserError, suggest
from stimuli.arrays import Floats

MIN_CHANNELS = 8  # fewer make no average reference
_AUTOMATIC = ("biosemi64", "colin27_1005")
_SOCKETS = [f"{bank}{number}" for bank in "AB" for number in range(1, 33)]


@dataclass(frozen=True)
class Cap:
    """The channels that the pipeline reads: the scalp's first, and then any EOG that is not among them."""

    picks: list[int]  # in the file
    names: list[str]
    info: Any  # of the scalp's channels, with their positions
    left_out: list[str]

    @property
    def scalp(self) -> list[str]:
        return list(self.info.ch_names)

    @property
    def directions(self) -> Floats:
        """Of the scalp's channels, from the centre of the sphere that fits them best."""
        positions = np.array([channel["loc"][:3] for channel in self.info["chs"]])
        design = np.column_stack([2 * positions, np.ones(len(positions))])
        centred = positions - np.linalg.lstsq(design, (positions**2).sum(axis=1))[0][:3]
        return centred / np.linalg.norm(centred, axis=1, keepdims=True)

    def rows(self, names: Sequence[str]) -> list[int]:
        keys = [_key(name) for name in self.names]
        return [keys.index(_key(name)) for name in names]


def _key(name: str) -> str:
    return re.sub(r"^eeg[ _-]+|-ref$|\.+$", "", name.strip().lower())


def find_channel(names: Sequence[str], wanted: str, setting: str, recording: str) -> int:
    keys = [_key(name) for name in names]
    if _key(wanted) not in keys:
        raise _missing([wanted], names, setting, recording)
    return keys.index(_key(wanted))


def _missing(wanted: Sequence[str], names: Sequence[str], setting: str, recording: str) -> UserError:
    return UserError(
        f"{recording} has no channel {' or '.join(wanted)}. Set channels.{setting} in a settings file, "
        f"from: {', '.join(names)}."
    )


def renamed(raw: Any, settings: Channels) -> list[str]:
    new = {}
    if settings.montage.lower() in ("biosemi32", "biosemi64") and "Cz" not in raw.ch_names:
        # ActiView names channels after their sockets unless it is told the cap.
        cap = mne.channels.make_standard_montage(settings.montage.lower()).ch_names
        new = {_key(socket): name for socket, name in zip(_SOCKETS, cap, strict=False)}
    new |= {_key(old): name for old, name in settings.rename.items()}
    return [new.get(_key(name), name) for name in raw.ch_names]


def positions(raw: Any, settings: Channels) -> dict[int, tuple[str, Floats]]:
    """The usual name and the place, in MNE's head coordinates, of each channel that is on the scalp."""
    names = renamed(raw, settings)
    eog = {_key(name) for name in (*settings.vertical_eog, *settings.horizontal_eog)}
    others = {_key(name) for name in (*settings.ignore, settings.photodiode or "", settings.trigger or "")}
    usable = [int(i) for i in mne.pick_types(raw.info, eeg=True, exclude=()) if _key(names[i]) not in others]
    options = []
    if settings.montage.lower() == "auto":
        own = {i: (names[i], raw.info["chs"][i]["loc"][:3]) for i in usable if _key(names[i]) not in eog}
        own = {i: (name, place) for i, (name, place) in own.items() if np.isfinite(place).all() and place.any()}
        if len(own) >= max(MIN_CHANNELS, len(usable) / 2):
            return own
    for name in _AUTOMATIC if settings.montage.lower() == "auto" else [settings.montage]:
        montage = _montage(name)
        info = mne.create_info(montage.ch_names, 1.0, "eeg").set_montage(montage, verbose="error")
        known = {_key(channel["ch_name"]): (channel["ch_name"], channel["loc"][:3]) for channel in info["chs"]}
        options.append({i: known[_key(names[i])] for i in usable if _key(names[i]) in known})
    return max(options, key=len)


def _montage(name: str) -> Any:
    bundled = {each.lower(): each for each in mne.channels.get_builtin_montages()}
    if name.lower() in bundled:
        return mne.channels.make_standard_montage(bundled[name.lower()])
    if not Path(name).is_file():
        raise UserError(f"channels.montage: '{name}' is no file, and no montage of MNE's. {suggest(name, bundled)}")
    try:
        return mne.channels.read_custom_montage(name)
    except (ValueError, LookupError, RuntimeError) as error:
        raise UserError(f"channels.montage: {name} cannot be read ({error}). Use a format that MNE reads.") from None


def find_cap(raw: Any, settings: Channels, recording: str) -> Cap:
    names, placed = renamed(raw, settings), positions(raw, settings)
    if len(placed) < max(MIN_CHANNELS, len(mne.pick_types(raw.info, eeg=True)) / 3):
        raise UserError(
            f"Only {len(placed)} channels of {recording} have a known place on the head. Set channels.montage to the "
            f"cap (such as biosemi64), or channels.rename to give 10-20 names to: {', '.join(names)}."
        )
    scalp, problems = [name for name, _ in placed.values()], []
    for setting, among in (("cpp", scalp), ("bad", scalp), ("vertical_eog", names), ("horizontal_eog", names)):
        if absent := [name for name in getattr(settings, setting) if _key(name) not in map(_key, among)]:
            problems.append(str(_missing(absent, among, setting, recording)))
    if problems:
        raise UserError(" ".join(problems))
    eog = [find_channel(names, name, "", recording) for name in (*settings.vertical_eog, *settings.horizontal_eog)]
    extra = [i for i in dict.fromkeys(eog) if i not in placed]
    info = mne.create_info(scalp, raw.info["sfreq"], "eeg")
    info.set_montage(mne.channels.make_dig_montage(dict(placed.values()), coord_frame="head"), verbose="error")
    unused = [names[i] for i in mne.pick_types(raw.info, eeg=True, exclude=()) if i not in (*placed, *extra)]
    return Cap([*placed, *extra], scalp + [names[i] for i in extra], info, unused)
