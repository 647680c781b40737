"""The folder through which a launcher follows a session and steers it. Either may die without harming the other."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from experiment.dataset import is_locked
from protocols.columns import ball_column, count_balls

MAX_POINTS = 1000  # of the latest responses


@dataclass
class Status:
    """How a session is going."""

    title: str = "Starting"
    done: int = 0
    total: int = 0
    left_s: float = 0
    counts: dict[str, int] = field(default_factory=dict)  # outcomes, dropped_frames and lost_triggers
    points: list[tuple[str, float]] = field(default_factory=list)  # condition and response time
    devices: dict[str, bool] = field(default_factory=dict)  # whether each trigger device works
    problem: str | None = None

    def take_in(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Add the rows that are new since the last call."""
        counts = Counter(self.counts)
        for row in rows[self.done :]:
            counts.update(
                {row["outcome"]: 1, "dropped_frames": row["dropped_frames"], "lost_triggers": row["lost_triggers"]}
            )
            if row["phase"] != "demo":
                self.points += _points(row)
        self.done, self.counts, self.points = len(rows), dict(counts), self.points[-MAX_POINTS:]

    def line(self) -> str:
        counts = ", ".join(f"{name.replace('_', ' ')} {n}" for name, n in self.counts.items() if n)
        latest = f" | last {self.points[-1][1]:.2f} s ({self.points[-1][0]})" if self.points else ""
        return f"Trial {self.done}/{self.total}, {self.left_s / 60:.0f} min left | {counts}{latest}"


def _points(row: Mapping[str, Any]) -> list[tuple[str, float]]:
    if row["outcome"] == "hit":
        return [(f"{row['distance_m']:g} m, {row['deceleration_mps2']:g} m/s²", row["response_time"])]
    pairs = [
        [row[ball_column(name, n + 1)] for name in ("ideal_ttc_s", "response_ttc_s")] for n in range(count_balls(row))
    ]
    return [(f"{ideal_s:.2f} s", response_s) for ideal_s, response_s in pairs if response_s is not None]


class Link:
    """A link that cannot be read or written is treated as silent: it must never stop a session."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.output = folder, folder / "output.txt"

    def hold(self) -> FileLock:
        """Held by the session for as long as it lives."""
        return FileLock(self.folder / "alive.lock")

    @property
    def alive(self) -> bool:
        return is_locked(self.folder / "alive.lock")

    @property
    def command(self) -> str:
        """'pause', 'stop', or nothing."""
        with suppress(OSError):
            return (self.folder / "command").read_text(encoding="utf-8")
        return ""

    def give(self, command: str) -> None:
        self._write("command", command)

    @property
    def status(self) -> Status | None:
        with suppress(OSError, ValueError):
            return Status(**json.loads((self.folder / "status.json").read_bytes()))
        return None

    def publish(self, status: Status) -> None:
        self._write("status.json", json.dumps(vars(status)))

    def _write(self, name: str, text: str) -> None:
        with suppress(OSError):
            (self.folder / f"{name}.tmp").write_text(text, encoding="utf-8")
            (self.folder / f"{name}.tmp").replace(self.folder / name)
