"""Writing one session's log, so that it is whole and valid after every trial."""

import hashlib
import os
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from experiment.dataset import as_json, check_free, create_dataset, staged, write_whole
from experiment.log_files import Table, Values, whole_lines
from experiment.tasks.base import Row
from protocols.columns import PRESS_COLUMNS, TRIGGER_COLUMNS, frame_columns, trial_columns
from protocols.errors import UserError
from protocols.layout import SessionPaths

RESERVE_BYTES = 1_000_000  # held from the start and given up if the disk fills: room for a trial and the sidecar


class SessionLog:
    """If a write fails, the rows stay in memory and `problem` says why, until `recover` gets them to the disk."""

    def __init__(
        self,
        paths: SessionPaths,
        balls: int,
        sidecar: dict[str, Any],
        files: Mapping[str, Path],
        done: Sequence[Row] | None = None,
    ) -> None:
        """Starts a new log, or with the rows that are `done`, goes on with one."""
        self.paths, self._sidecar = paths, sidecar
        self.rows = list(done or ())
        self.problem: str | None = None
        self._durable = sidecar["Source"] != "simulated"
        self._unwritten: deque[tuple[Table, bytes]] = deque()
        self._reserve, self._scratch = paths.source("reserve.tmp"), paths.source("writing.tmp")
        self._trials = Table(paths.events, trial_columns(balls))
        self._details = {
            name: Table(paths.source(f"{name}.tsv"), columns)
            for name, columns in (
                ("triggers", TRIGGER_COLUMNS),
                ("presses", PRESS_COLUMNS),
                ("frames", frame_columns(balls)),
            )
        }
        simulated = sidecar["Source"] != "human"
        create_dataset(paths.root, simulated)
        self._scratch.parent.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(paths.source("session.lock"))
        try:
            self._lock.acquire(timeout=1)  # a launcher may be looking at it just now
        except Timeout:
            raise UserError(f"Another process is writing {paths.events}. Use another --session.") from None
        try:
            if done is None:
                check_free(paths, simulated)
                self._create(files)
            else:
                self._reopen()
        except BaseException:
            self._reserve.unlink(missing_ok=True)
            self._lock.release()
            raise

    def add(self, row: Row | None, **details: Iterable[Values]) -> None:
        """Write a finished trial, if there is one, and then rows of `frames`, `presses` and `triggers`."""
        if row is not None:
            self.rows.append(row)
            self._unwritten.append((self._trials, self._trials.encode([[row[c.name] for c in self._trials.columns]])))
        for name, table in self._details.items():
            if content := table.encode(details.get(name, ())):
                self._unwritten.append((table, content))
        self._flush()

    def recover(self) -> None:
        self.problem = None
        self._flush()
        try:
            self._hold_reserve()
        except OSError as error:
            self._fail(error)

    def close(self, end_reason: str) -> None:
        """Record how the session ended. Raises UserError, with the rows in it, if any trial is not on the disk."""
        try:
            self._flush()
            self._reserve.unlink(missing_ok=True)
            finished = end_reason == "finished" and not self._unwritten
            checksum = hashlib.sha256(self.paths.events.read_bytes()).hexdigest()
            self._write_sidecar(Finished=finished, EndReason=end_reason, EventsSha256=checksum)
        except OSError as error:
            self._fail(error)
        finally:
            self._lock.release()
        if lost := b"".join(content for table, content in self._unwritten if table is self._trials):
            raise UserError(f"{self.problem} Then add these trials to the end of {self.paths.events}:\n{lost.decode()}")

    def _create(self, files: Mapping[str, Path]) -> None:
        self._hold_reserve()
        self._sidecar["KeptFiles"] = {name: name + path.suffix for name, path in files.items()}
        for name, path in files.items():
            write_whole(self.paths.source(name + path.suffix), path.read_bytes(), self._scratch)
        for name, table in self._details.items():
            write_whole(self.paths.source(f"{name}.json"), as_json(_described(table)), self._scratch)
        # Both are written before either is put in place, so that a crash can hardly part them.
        with staged(self.paths.sidecar, self._sidecar_bytes(), self.paths.source("sidecar.tmp")):
            write_whole(self.paths.events, self._trials.header, self._scratch)
        for table in self._details.values():
            write_whole(table.path, table.header, self._scratch)

    def _reopen(self) -> None:
        if whole_lines(self.paths.events, self._trials.header).count(b"\n") != len(self.rows) + 1:
            raise UserError(f"Another process has added to {self.paths.events} meanwhile. Resume it again.")
        self._hold_reserve()
        self._write_sidecar(Finished=False, EndReason=None, EventsSha256=None)
        for table in (self._trials, *self._details.values()):
            table.reopen()

    def _write_sidecar(self, **changes: object) -> None:
        self._sidecar |= changes
        write_whole(self.paths.sidecar, self._sidecar_bytes(), self._scratch)

    def _sidecar_bytes(self) -> bytes:
        return as_json(self._sidecar | _described(self._trials))

    def _hold_reserve(self) -> None:
        self._reserve.write_bytes(os.urandom(RESERVE_BYTES))  # random, or a compressing disk would not hold it

    def _flush(self) -> None:
        for _attempt in range(2):  # the second has the room that the reserve gave up
            try:
                while self._unwritten:
                    table, content = self._unwritten[0]
                    table.append(content, self._durable)
                    self._unwritten.popleft()
                return
            except OSError as error:
                self._fail(error)

    def _fail(self, error: OSError) -> None:
        self.problem = (
            f"The log cannot be written to {self.paths.root} ({error.strerror}). Free some space on that disk, "
            "reconnect it, or close any program that has the log open."
        )
        with suppress(OSError):
            self._reserve.unlink()


def _described(table: Table) -> dict[str, Any]:
    return {column.name: column.sidecar() for column in table.columns}
