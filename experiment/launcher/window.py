"""The launcher's main window: the next session on the left, past ones on the right."""

from pathlib import Path

from PyQt6.QtCore import QEvent
from PyQt6.QtWidgets import QComboBox, QFileDialog, QFormLayout, QLineEdit, QPlainTextEdit, QSpinBox, QWidget

from experiment.history import PastSession
from experiment.launcher.check_dialog import CheckDialog
from experiment.launcher.child import RunningSession
from experiment.launcher.choices import Choices
from experiment.launcher.monitor import Monitor
from experiment.launcher.past import PastSessions
from experiment.launcher.protocol_list import ProtocolList
from experiment.launcher.widgets import Text, add_field, button, column, row
from experiment.rig import saved_rigs


class Launcher(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("Collision Lab")
        remembered = Choices.remembered()
        self.participant, self.session, self.rig = QLineEdit(), QSpinBox(), QComboBox()
        self.participant.setPlaceholderText("Letters and digits, such as 007")
        self.session.setRange(1, 9999)
        self.protocols, self.out, self.notes = ProtocolList(remembered), QLineEdit(remembered.out), QPlainTextEdit()
        self.notes.setTabChangesFocus(True)
        self.notes.setMaximumHeight(58)
        self.notes.setPlaceholderText("Kept in the log. No names, please.")
        self.past, self.outcome = PastSessions(self._resume), Text()
        self.outcome.hide()
        self.monitor: Monitor | None = None
        self._tried = False

        form = QFormLayout()
        form.setVerticalSpacing(10)
        self.rig.setMinimumWidth(170)
        new, edit = button("&New…", lambda: self._set_up_rig(None)), button("&Edit…", self._edit_rig)
        self.messages = {
            "participant": add_field(form, "&Participant", self.participant),
            "session": add_field(form, "Session n&umber", self.session, None),
            "protocols": add_field(form, "Pro&tocols", self.protocols, below=self.protocols.buttons),
            "rig": add_field(form, "Ri&g", self.rig, new, edit, button("&Check…", self._check_rig), None),
            "out": add_field(form, "&Data folder", self.out, button("&Browse…", self._browse)),
            "notes": add_field(form, "N&otes", self.notes),
        }
        self.start = button("&Start session", self._start, "main")
        actions = row(button("Pract&ice run", self._practise), None, self.start)
        left = column(Text("Next session", "title"), form, self.outcome, actions, spacing=12)
        layout = row(left, column(Text("Past sessions", "title"), self.past, spacing=12))
        layout.setContentsMargins(22, 18, 22, 20)
        layout.setSpacing(28)
        layout.setStretch(0, 6)
        layout.setStretch(1, 5)
        self.setLayout(layout)
        self.resize(1120, 640)

        self._list_rigs(remembered.rig)
        self.participant.textChanged.connect(self._suggest_session)
        self.out.editingFinished.connect(self._refresh)
        for changed in (self.session.valueChanged, self.protocols.itemChanged, self.rig.currentIndexChanged):
            changed.connect(self._show_mistakes)
        self._refresh()

    def open(self) -> None:
        """Show the launcher, or the monitor if a session is running already."""
        if running := RunningSession.find():
            self._follow(running)
        else:
            self.show()

    def choices(self) -> Choices:
        return Choices(
            self.participant.text(),
            self.session.value(),
            self.protocols.ticked(),
            self.protocols.own_files(),
            self.rig.currentData() or "",
            self.out.text(),
            self.notes.toPlainText(),
        )

    def event(self, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.Close:
            self.choices().remember()
        return super().event(event)

    def _refresh(self) -> None:
        self.past.load(self.choices().folder)
        self._suggest_session()

    def _suggest_session(self) -> None:
        self.session.setValue(self.choices().next_session())
        self._show_mistakes()

    def _show_mistakes(self) -> dict[str, str]:
        choices = self.choices()
        mistakes = choices.mistakes()
        for name, message in self.messages.items():
            message.say(mistakes.get(name, ""))
        if not choices.participant and not self._tried:
            self.messages["participant"].say("")
        elif "participant" not in mistakes and choices.next_session() > 1:
            warning = "This ID has been used before. Go on only if it is the same person."
            self.messages["participant"].say(warning, "warning")
        return mistakes

    def _ready(self, *fields: str) -> bool:
        """Whether these fields are right; if not, the first wrong one gets the focus."""
        mistakes = self._show_mistakes()
        wrong = [name for name in self.messages if name in fields and name in mistakes]
        if wrong:
            getattr(self, wrong[0]).setFocus()
        return not wrong

    def _start(self) -> None:
        self._tried = True
        if self._ready(*self.messages):
            self._run(self.choices().session_arguments())

    def _practise(self) -> None:
        if self._ready("protocols"):
            self._run([*self.choices().hardware_arguments(), "--practice"])

    def _resume(self, session: PastSession) -> None:
        paths, choices = session.paths, self.choices()
        if self._ready("rig"):
            own = {"participant": paths.participant, "session": paths.session, "out": paths.root, "rig": choices.rig}
            self._run(["--resume", *(f"--{name}={value}" for name, value in own.items())])

    def _run(self, arguments: list[str]) -> None:
        self.choices().remember()
        self._follow(RunningSession.start(arguments))

    def _follow(self, running: RunningSession) -> None:
        # Hidden, because the participant's space bar would press whichever button had the focus.
        self.monitor = Monitor(running, self._ended)
        self.monitor.show()
        self.hide()

    def _ended(self, well: bool, words: str) -> None:
        self.outcome.say(words, "" if well else "failed")
        if well and "Log: " in words:
            self._tried = False
            self.participant.clear()
            self.notes.clear()
        self._refresh()
        self.show()
        self.notes.setFocus()  # where a late press of the space bar does no harm

    def _list_rigs(self, chosen: str) -> None:
        self.rig.clear()
        for name, path in saved_rigs().items():
            self.rig.addItem(name, str(path))
        self.rig.setCurrentIndex(max(self.rig.findData(chosen), 0))

    def _edit_rig(self) -> None:
        self._set_up_rig(Path(self.rig.currentData()) if self.rig.currentData() else None)

    def _set_up_rig(self, path: Path | None) -> None:
        from experiment.launcher.rig_dialog import RigDialog

        dialog = RigDialog(self, path)
        dialog.accepted.connect(lambda: self._list_rigs(str(dialog.path)))
        dialog.accepted.connect(self._show_mistakes)
        dialog.open()

    def _check_rig(self) -> None:
        if self._ready("rig", "protocols", "out"):
            CheckDialog(self, [*self.choices().hardware_arguments(), f"--out={self.choices().folder}"]).open()

    def _browse(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Data folder", self.out.text()):
            self.out.setText(folder)
            self._refresh()
