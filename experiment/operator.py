"""How a session and whoever runs it reach each other: the terminal, signals, and a launcher if there is one."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import typer

from experiment.link import Link, Status

PAUSED = "The experimenter has paused the session."
_LISTEN_S = 0.1


class Operator:
    """A pause is a `problem`, so that it holds the session just as a faulty device does."""

    def __init__(self, link: Link | None = None, every_trial: bool = False) -> None:
        self._link, self._every_trial = link, every_trial
        self._status, self._listen_s = Status(), 0.0
        self.interrupted = False  # set from a signal handler
        self.stopped = False
        self.problem: str | None = None

    def tell(self, message: str) -> None:
        with suppress(OSError):  # a closed terminal or a full disk must not end the session
            typer.echo(message)

    def begin(self, title: str) -> None:
        self._status = Status(title)
        self.tell(title)
        self._publish()

    def show_progress(self, rows: Sequence[Mapping[str, Any]], total: int, left_s: float) -> None:
        status, before = self._status, self._status.done
        status.take_in(rows)
        status.total, status.left_s = total, left_s
        if self._every_trial and status.done > before:
            self.tell(status.line())
        self._publish()

    def show_health(self, problem: str | None, devices: dict[str, bool]) -> None:
        if problem != self._status.problem:
            self.tell(f"Paused. {problem}" if problem else "Ready. The session goes on at the participant's key.")
        self._status.problem, self._status.devices = problem, devices
        self._publish()

    def listen(self) -> None:
        """Look for a launcher's command. This reads the disk, so it is not for use within a trial."""
        if self._link and time.monotonic() >= self._listen_s:
            self._listen_s, command = time.monotonic() + _LISTEN_S, self._link.command
            self.stopped, self.problem = command == "stop", PAUSED if command == "pause" else None

    recover = listen

    def _publish(self) -> None:
        if self._link:
            self._link.publish(self._status)
