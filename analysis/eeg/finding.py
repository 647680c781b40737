"""Which recordings belong to which session."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from analysis.eeg.alignment import find_pieces
from analysis.eeg.recordings import SUFFIXES, is_continuation, open_recordings
from analysis.eeg.sent import read_session
from analysis.eeg.settings import Channels
from protocols.errors import UserError
from protocols.layout import SessionPaths


def recordings_under(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif not path.is_dir():
        raise UserError(f"There is no recording or folder {path}. Check the path.")
    for parent, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if name != "derivatives" and not name.startswith("."))
        for file in (Path(parent, name) for name in sorted(names)):
            if file.name.lower().endswith(SUFFIXES) and not file.name.startswith(".") and not is_continuation(file):
                yield file


def assign(
    logs: Sequence[Path], places: Iterable[Path], channels: Channels
) -> tuple[dict[Path, list[Path]], list[str]]:
    """Each log's recordings, and notes on those that are left over.

    A file goes by the `sub-` and `ses-` in its name. If that does not settle it, it goes by its triggers. One that is
    named for another task may hold this one too, and is used unless some file is named for this one.
    """
    sessions = {log: paths for log in logs if (paths := SessionPaths.of(log))}
    found: dict[Path, list[Path]] = {log: [] for log in logs}
    notes = []
    for file in dict.fromkeys(file.resolve() for place in places for file in recordings_under(place)):
        labels = dict(re.findall(r"(sub|ses)-([A-Za-z0-9]+)", file.name))
        own = [log for log, paths in sessions.items() if labels.get("sub") == paths.participant]
        named = [log for log in own if sessions[log].session.lstrip("0") == labels.get("ses", "").lstrip("0")]
        if "ses" not in labels:
            named = own
        try:
            fitting = named if len(named) == 1 else _by_triggers(file, own or list(sessions), channels)
        except UserError as error:
            notes.append(f"Not used: {error}")
            continue
        if len({sessions[log].participant for log in fitting}) > 1:
            notes.append(f"Not used: {file} fits several participants' logs. Put sub-ID in its name.")
        elif not fitting:
            notes.append(f"Not used: the triggers of {file} fit no looming session here.")
        else:
            for log in fitting:
                found[log].append(file)
    for log, files in found.items():
        tasks = [re.findall(r"task-([a-z0-9]+)", file.name.lower()) for file in files]
        if ["looming"] in tasks:
            found[log] = [file for file, task in zip(files, tasks, strict=True) if task in ([], ["looming"])]
    return found, notes


def _by_triggers(file: Path, logs: Sequence[Path], channels: Channels) -> list[Path]:
    recordings, fitting = open_recordings(file, channels), []
    for log in logs:
        try:
            find_pieces(recordings, read_session(log))
        except UserError:
            continue
        fitting.append(log)
    return fitting
