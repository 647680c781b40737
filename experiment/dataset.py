"""The BIDS dataset that sessions are written into."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout

from protocols.errors import UserError
from protocols.layout import SessionPaths

MAX_NOTES = 10_000  # characters

_README = """\
Behavioural logs from Collision Lab.{warning}

sub-*/ses-*/beh/*_events.tsv    one row for each trial
sub-*/ses-*/beh/*_events.json   the columns, protocol, rig, seed and versions, and whether the session finished
sourcedata/                     every frame, key press and trigger
"""
_WARNING = "\n\nALL DATA HERE ARE SIMULATED: a virtual participant gave every response."


@contextmanager
def staged(path: Path, content: bytes, scratch: Path) -> Iterator[None]:
    """Get `content` onto the disk now, and put it in place in one step on leaving."""
    with scratch.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    yield
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch.replace(path)


def write_whole(path: Path, content: bytes, scratch: Path) -> None:
    """Write a file so that a crash leaves either the old one or all of the new one."""
    with staged(path, content, scratch):
        pass


def as_json(content: object) -> bytes:
    return (json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n").encode()


def is_locked(path: Path) -> bool:
    """Whether a living process holds this lock."""
    if not path.exists():
        return False
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a read-only copy of the data
        return False


def _labels(folder: Path, prefix: str) -> list[str]:
    return [path.name.removeprefix(prefix) for path in folder.glob(f"{prefix}*")]


def participants(root: Path) -> list[str]:
    return sorted({*_labels(root, "sub-"), *_labels(root / "sourcedata", "sub-")})


def _next_number(labels: list[str]) -> int:
    return 1 + max((int(label) for label in labels if re.fullmatch(r"[0-9]+", label)), default=0)


def next_participant(root: Path) -> str:
    return f"{_next_number(participants(root)):02d}"


def next_session(root: Path, participant: str) -> int:
    tops = (root, root / "sourcedata")
    return _next_number([label for top in tops for label in _labels(top / f"sub-{participant}", "ses-")])


def check_free(paths: SessionPaths, simulated: bool) -> None:
    """Raise UserError unless this session can be added without overwriting or mixing anything."""
    root = paths.root
    check_kind(root, simulated)
    for other in participants(root):
        if other != paths.participant and other.lower() == paths.participant.lower():
            raise UserError(f"{root} already has participant '{other}', which differs only in case. Use '{other}'.")
    if any(path.exists() for path in (paths.events, paths.sidecar, paths.source("frames.tsv"))):
        raise UserError(
            f"{paths.events} already exists, and data are never overwritten. Check the participant ID, or use "
            f"--resume or --session {next_session(root, paths.participant)}."
        )


def check_kind(root: Path, simulated: bool) -> None:
    description = root / "dataset_description.json"
    if not description.exists() and not participants(root):
        return
    try:
        holds_simulated = description.exists() and json.loads(description.read_bytes()).get("Simulated") is True
    except (ValueError, AttributeError) as error:
        raise UserError(f"{description} is damaged ({error}). Mend it, or choose another folder with --out.") from None
    if holds_simulated != simulated:
        held, new = ("simulated data", "a person's") if holds_simulated else ("people's data", "a simulated")
        raise UserError(f"{root} holds {held}, so {new} session cannot go there. Choose another folder with --out.")


def create_dataset(root: Path, simulated: bool) -> None:
    """Add the files that describe the dataset, unless they are there."""
    (root / "sourcedata").mkdir(parents=True, exist_ok=True)
    description = {
        "Name": "Collision perception" + (" (SIMULATED)" if simulated else ""),
        "BIDSVersion": "1.10.0",
        "DatasetType": "raw",
        "GeneratedBy": [{"Name": "collision-lab", "Version": version("collision-lab")}],
        "Simulated": simulated,
    }
    scratch = root / "sourcedata" / ".writing"
    with FileLock(root / "sourcedata" / ".lock"):
        check_kind(root, simulated)
        if not (root / "dataset_description.json").exists():
            write_whole(root / "dataset_description.json", as_json(description), scratch)
        if not any(root.glob("README*")):
            write_whole(root / "README", _README.format(warning=_WARNING * simulated).encode(), scratch)
