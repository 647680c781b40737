"""What the operator has chosen: remembered between starts, checked, and turned into a command."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import platformdirs

from experiment import dataset
from experiment.rig import config_folder, load_rig
from protocols.errors import UserError
from protocols.layout import SessionPaths, check_participant
from protocols.loading import load_protocol


@dataclass
class Choices:
    participant: str = ""
    session: int = 1
    protocols: list[str] = field(default_factory=lambda: ["looming.yaml"])  # in the order in which they run
    own_protocols: list[str] = field(default_factory=list)  # files that were added to the list
    rig: str = ""
    out: str = str(platformdirs.user_documents_path() / "collision-lab-data")
    notes: str = ""

    @classmethod
    def remembered(cls) -> "Choices":
        with suppress(OSError, ValueError, TypeError):
            return cls(**json.loads((config_folder() / "launcher.json").read_bytes()))
        return cls()

    def remember(self) -> None:
        """All but what belongs to one participant, which must never carry over to the next."""
        kept = {name: value for name, value in asdict(self).items() if name not in ("participant", "session", "notes")}
        with suppress(OSError):
            config_folder().mkdir(parents=True, exist_ok=True)
            (config_folder() / "launcher.json").write_text(json.dumps(kept), encoding="utf-8")

    @property
    def folder(self) -> Path:
        return Path(self.out.strip()).expanduser()

    def mistakes(self) -> dict[str, str]:
        """By the field beside which each belongs."""
        found, labels = dict[str, str](), list[str]()

        def attempt(name: str, check: Callable[[], object]) -> None:
            try:
                check()
            except (UserError, OSError) as error:
                found.setdefault(name, str(error))

        attempt("protocols", lambda: labels.extend(load_protocol(name).protocol.label for name in self.protocols))
        if not self.protocols or len(set(labels)) < len(labels):
            found["protocols"] = "Tick one or more protocols, with each task only once."
        if not self.participant.strip():
            found["participant"] = "Type the participant's ID."
        attempt("participant", lambda: check_participant(self.participant))
        if not self.rig:
            found["rig"] = "No rig is set up yet. Press New."
        attempt("rig", lambda: load_rig(Path(self.rig)))
        if not self.folder.is_absolute() or self.folder.is_file():
            found["out"] = "Choose a folder, with its full path."
        attempt("out", lambda: dataset.check_kind(self.folder, simulated=False))
        if len(self.notes) > dataset.MAX_NOTES:
            found["notes"] = f"Keep the notes under {dataset.MAX_NOTES} characters."
        if not found.keys() & {"participant", "out"}:
            for label in labels:
                paths = SessionPaths(self.folder, check_participant(self.participant), f"{self.session:02d}", label)
                if paths.events.exists():
                    found["session"] = (
                        "This session exists already. Choose the next number, or resume it from the list."
                    )
                else:
                    attempt("participant", partial(dataset.check_free, paths, simulated=False))
        return found

    def next_session(self) -> int:
        with suppress(UserError, OSError):
            return dataset.next_session(self.folder, check_participant(self.participant))
        return 1

    def hardware_arguments(self) -> list[str]:
        return [f"--protocol={name}" for name in self.protocols] + ([f"--rig={self.rig}"] if self.rig else [])

    def session_arguments(self) -> list[str]:
        own = {"participant": self.participant, "session": self.session, "out": self.folder, "notes": self.notes}
        return self.hardware_arguments() + [f"--{name}={value}" for name, value in own.items()]


def describe_protocol(name: str) -> str:
    try:
        protocol = load_protocol(name).protocol
    except (UserError, OSError):
        return "Cannot be read"
    designs = [design for block in protocol.schedule(0) for design in block.trials]
    minutes = max(1, round(sum(map(protocol.expected_s, designs)) / 60))
    return (
        f"{protocol.summary()}\n{len(designs)} trials, about {minutes} min, seen from {protocol.viewing_distance_m:g} m"
    )
