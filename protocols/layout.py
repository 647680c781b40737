"""Where a session's files lie in the BIDS dataset."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from protocols.errors import UserError
from protocols.text import read_text

LOG_FORMAT_VERSION = 1
EVENTS_PATTERN = "sub-*_ses-*_task-*_events.tsv"
_EVENTS_NAME = re.compile(r"sub-([A-Za-z0-9]+)_ses-([A-Za-z0-9]+)_task-([A-Za-z0-9]+)_events\.(?i:tsv|csv|txt|xlsx)")


def check_participant(label: str) -> str:
    """The ID as BIDS allows it, without any 'sub-' in front."""
    label = label.strip().removeprefix("sub-")
    if not re.fullmatch(r"[A-Za-z0-9]{1,40}", label):
        raise UserError(f"{label!r} cannot be a participant ID. Use 1 to 40 letters (A to Z) and digits, such as 007.")
    return label


@dataclass(frozen=True)
class SessionPaths:
    """The files of one task in one session of one participant."""

    root: Path
    participant: str
    session: str
    task: str

    @classmethod
    def of(cls, events: Path) -> Self | None:
        """The session that a trial table is named for, if it has a log's name."""
        name = _EVENTS_NAME.fullmatch(events.name)
        return cls(events.absolute().parent.parent.parent.parent, *name.groups()) if name else None

    @property
    def events(self) -> Path:
        return self._file(self.root, "events.tsv")

    @property
    def sidecar(self) -> Path:
        return self._file(self.root, "events.json")

    def source(self, ending: str) -> Path:
        """A file under `sourcedata/`, such as `frames.tsv`."""
        return self._file(self.root / "sourcedata", ending)

    def _file(self, top: Path, ending: str) -> Path:
        subject, session = f"sub-{self.participant}", f"ses-{self.session}"
        return top / subject / session / "beh" / f"{subject}_{session}_task-{self.task}_{ending}"


def read_sidecar(events: Path) -> dict[str, Any]:
    """The description of a session, or nothing if the table was copied without it."""
    path = events.with_suffix(".json")
    if not path.is_file():
        return {}
    try:
        sidecar = json.loads(read_text(path))
        version = sidecar.get("FormatVersion", 1)
    except (ValueError, AttributeError, RecursionError) as error:
        raise UserError(f"{path} is damaged ({error}). Restore it from a backup, or move it away.") from None
    if version != LOG_FORMAT_VERSION:
        raise UserError(f"{path} has format version {version}, which this release cannot read. Install a newer one.")
    return dict(sidecar)
