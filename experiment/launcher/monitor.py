"""The window that follows a running session. It only reads a small file, and never takes the keyboard."""

import statistics
from collections.abc import Callable

from PyQt6.QtCore import QPointF, QRectF, Qt, QTimer
from PyQt6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PyQt6.QtWidgets import QProgressBar, QSizePolicy, QWidget

from experiment.launcher.child import RunningSession
from experiment.launcher.widgets import ACCENT, STATUS_COLOURS, Text, button, column, row
from experiment.link import Status

POLL_MS = 400
_COUNTS = {
    "Early": ("early",),
    "Missed": ("miss", "incomplete"),
    "False alarms": ("false_alarm",),
    "Dropped frames": ("dropped_frames",),
    "Lost triggers": ("lost_triggers",),
}


class Monitor(QWidget):
    def __init__(self, session: RunningSession, ended: Callable[[bool, str], None]) -> None:
        super().__init__(None, Qt.WindowType.Window | Qt.WindowType.WindowDoesNotAcceptFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        self.setWindowTitle("Collision Lab: session running")
        self._session, self._ended = session, ended
        self._status: Status | None = None
        self.title, self.progress, self.state, self.devices = Text(role="title"), Text(), Text(), Text(status="quiet")
        self._bar, self._plot = QProgressBar(), ResponsePlot()
        self._bar.setTextVisible(False)
        self.counts = {name: Text("0", "figure") for name in _COUNTS}
        tiles = row(*(column(figure, Text(name, status="quiet"), spacing=0) for name, figure in self.counts.items()))
        self.pause, self.stop = button("Pause", self._toggle_pause), button("Stop", lambda: self._give("stop"))
        for each in (self.pause, self.stop):
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        hint = Text("Both act when the trial ends. Closing this window does not end the session.", status="quiet")
        parts = self.title, self._bar, self.progress, self.state, tiles, self._plot, self.devices
        self.setLayout(column(*parts, row(self.pause, self.stop, hint), margin=20, spacing=10))
        hint.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.resize(720, 560)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)
        self._timer.start(POLL_MS)
        self._show(session.link.status or Status())

    def _toggle_pause(self) -> None:
        self._give("" if self._session.link.command == "pause" else "pause")

    def _give(self, command: str) -> None:
        self._session.link.give(command)
        self._show(self._status or Status())

    def _poll(self) -> None:
        if not self._session.running:
            self._timer.stop()
            self._ended(*self._session.last_words())
            self.close()
        elif (status := self._session.link.status) and status != self._status:
            self._show(status)

    def _show(self, status: Status) -> None:
        self._status, command = status, self._session.link.command
        self.title.setText(status.title)
        self._bar.setRange(0, max(status.total, 1))
        self._bar.setValue(status.done)
        left = f"about {status.left_s / 60:.0f} min left" if status.left_s >= 60 else "under a minute left"
        self.progress.setText(f"{status.done} of {status.total} trials, {left}" if status.total else "Checking the rig")
        pending = {"pause": "Pausing after this trial.", "stop": "Stopping after this trial."}.get(command, "")
        fault = status.problem and not command
        self.state.say(f"Paused. {status.problem}" if status.problem else pending, "failed" if fault else "warning")
        for name, keys in _COUNTS.items():
            self.counts[name].setText(str(count := sum(status.counts.get(key, 0) for key in keys)))
            self.counts[name].tint("warning" if count else "")
        health = ", ".join(f"{name} {'works' if works else 'FAILED'}" for name, works in status.devices.items())
        self.devices.say(f"Triggers: {health or 'none'}", "quiet" if all(status.devices.values()) else "failed")
        self.pause.setText("Go on" if command == "pause" else "Pause")
        self._plot.show_points(status.points)


class ResponsePlot(QWidget):
    """A row of dots for each condition, with its median, and a ring round the latest."""

    def __init__(self) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.points: list[tuple[str, float]] = []

    def show_points(self, points: list[tuple[str, float]]) -> None:
        self.points = points
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        painter, quiet = QPainter(self), QColor(STATUS_COLOURS["quiet"])
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.fillRect(self.rect(), QColor("white"))
        painter.setPen(quiet)
        if not self.points:
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "Response times will appear here.")
            return
        conditions = sorted({name for name, _ in self.points})
        left = 20 + max(painter.fontMetrics().horizontalAdvance(name) for name in conditions)
        area = QRectF(left, 8, self.width() - left - 18, self.height() - 50)
        top_s, height = int(max(2, *(time_s for _, time_s in self.points))) + 1, area.height() / len(conditions)

        def place(name: str, time_s: float, nudge: float = 0) -> QPointF:
            x = area.left() + area.width() * max(time_s, 0) / top_s
            return QPointF(x, area.top() + height * (conditions.index(name) + 0.5 + nudge))

        painter.drawText(
            QRectF(left, self.height() - 24, area.width(), 20), Qt.AlignmentFlag.AlignCenter, "Response time (s)"
        )
        for second in range(0, top_s + 1, 1 + top_s // 15):
            x = place(conditions[0], second).x()
            painter.fillRect(QRectF(x, area.top(), 1, area.height()), QColor("#e3e7eb"))
            painter.drawText(QRectF(x - 20, area.bottom(), 40, 20), Qt.AlignmentFlag.AlignCenter, str(second))
        for name in conditions:
            middle = place(name, statistics.median(time_s for other, time_s in self.points if other == name))
            painter.drawText(QRectF(8, middle.y() - 10, left, 20), Qt.AlignmentFlag.AlignVCenter, name)
            painter.fillRect(QRectF(middle.x() - 1, middle.y() - 0.4 * height, 2, 0.8 * height), QColor("#1c2329"))
        dot = QColor(ACCENT)
        dot.setAlpha(140)
        painter.setBrush(dot)
        for i, (name, time_s) in enumerate(self.points):
            latest = i == len(self.points) - 1
            painter.setPen(QPen(QColor("#d55e00"), 2) if latest else QPen(Qt.PenStyle.NoPen))
            painter.drawEllipse(place(name, time_s, (i * 0.618 % 1 - 0.5) * 0.5), 3.5 + latest, 3.5 + latest)
