"""The list of past sessions."""

from collections.abc import Callable
from pathlib import Path

from PyQt6.QtCore import QUrl
from PyQt6.QtGui import QColor, QDesktopServices
from PyQt6.QtWidgets import QTableWidgetItem, QWidget

from experiment.history import PastSession, past_sessions
from experiment.launcher.widgets import STATUS_COLOURS, Text, button, column, plain_table, row, run_command

_COLUMNS = ("Participant", "Session", "Task", "Date", "Trials", "State")
_STATUS = {"finished": "ok", "running": "ok", "stopped": "warning"}


class PastSessions(QWidget):
    def __init__(self, resume: Callable[[PastSession], None]) -> None:
        super().__init__()
        self._sessions: list[PastSession] = []
        self.table, self.message = plain_table(_COLUMNS), Text()
        self.table.setAccessibleName("Past sessions")
        self.resume = button("&Resume", lambda: resume(self._chosen))
        self.report, self.folder = button("Open report", self._report), button("Open &folder", self._open_folder)
        self.setLayout(column(self.table, self.message, row(self.resume, self.report, self.folder, None)))
        self.table.itemSelectionChanged.connect(self._enable)

    def load(self, root: Path) -> None:
        """Newest first."""
        self._sessions = sorted(past_sessions(root), key=lambda session: session.age_s)
        self.table.setRowCount(len(self._sessions))
        for i, session in enumerate(self._sessions):
            paths, simulated = session.paths, session.sidecar.get("Source", "human") != "human"
            date = f"{session.started.astimezone():%Y-%m-%d}" if session.started else ""
            trials = f"{session.trials}/{session.sidecar.get('PlannedTrials', '?')}"
            cells = (
                paths.participant,
                paths.session,
                paths.task,
                date,
                trials,
                session.state + " (simulated)" * simulated,
            )
            for j, text in enumerate(cells):
                self.table.setItem(i, j, item := QTableWidgetItem(text))
            item.setForeground(QColor(STATUS_COLOURS[_STATUS.get(session.state, "failed")]))
        self.table.selectRow(0)
        self.message.say("" if self._sessions else "This data folder holds no sessions yet.", "quiet")
        self._enable()

    @property
    def _chosen(self) -> PastSession:
        return self._sessions[self.table.currentRow()]

    def _enable(self) -> None:
        chosen = 0 <= self.table.currentRow() < len(self._sessions)
        self.resume.setEnabled(chosen and self._chosen.can_resume)
        self.report.setEnabled(chosen and self._chosen.trials > 0)
        self.folder.setEnabled(chosen)

    def _open_folder(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._chosen.paths.events.parent)))

    def _report(self) -> None:
        paths = self._chosen.paths
        out = paths.root / "derivatives" / "collision-lab" / f"sub-{paths.participant}_ses-{paths.session}"

        def done(code: int, _: str, errors: str) -> None:
            self.message.say(errors.strip().rpartition("Error: ")[2] if code else "")
            if not code:
                QDesktopServices.openUrl(QUrl.fromLocalFile(str(out / "report.html")))

        self.message.say("Making the report. It will open in the browser.", "quiet")
        run_command(self, ["analysis", "report", str(paths.events.parent), f"--out={out}"], done)
