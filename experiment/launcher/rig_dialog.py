"""Setting up a rig, and saving it under a name."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from PyQt6.QtCore import pyqtSignal
from PyQt6.QtGui import QGuiApplication
from PyQt6.QtWidgets import QCheckBox, QComboBox, QDialog, QDoubleSpinBox, QFormLayout, QLineEdit, QWidget

from experiment.launcher.ruler import Ruler
from experiment.launcher.trigger_row import TriggerRow
from experiment.launcher.widgets import Text, add_field, button, column, row
from experiment.rig import Rig, TriggerDevice, config_folder, load_rig, save_rig, saved_rigs
from protocols.errors import UserError

_PATCH_CM = 2.0


def _number(unit: str, most: float, decimals: int) -> QDoubleSpinBox:
    box = QDoubleSpinBox()
    box.setRange(0, most)
    box.setDecimals(decimals)
    box.setSuffix(f" {unit}")
    box.setSpecialValueText("not set")
    box.setMinimumWidth(110)
    return box


def _in_words(detail: Any) -> str:
    return str(detail.get("ctx", {}).get("error") or f"{detail['loc'][-1]}: {detail['msg']}.")


class RigDialog(QDialog):
    _tested = pyqtSignal(object, str, str)

    def __init__(self, parent: QWidget, path: Path | None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Set up a rig")
        self.path, self._saved = path, None
        with suppress(UserError):
            self._saved = load_rig(path) if path else None
        self._worker = ThreadPoolExecutor(1)
        self._tested.connect(lambda where, text, status: where.say(text, status))
        self.name, self.display = QLineEdit(path.stem if path else "" if "rig" in saved_rigs() else "rig"), QComboBox()
        for i, screen in enumerate(QGuiApplication.screens()):
            self.display.addItem(f"{i}: {screen.name()}, {self._size_px(i)[0]} × {self._size_px(i)[1]} px")
        self.width_cm, self.refresh_hz = _number("cm", 400, 1), _number("Hz", 1000, 2)
        self.vsync, self.audio = QCheckBox("Wait for the screen (&vsync)"), QCheckBox("Play the t&ones")
        self.photodiode = QCheckBox("&Flash a patch in the top left corner with each trigger")
        self.no_triggers, self.recorder = (
            QCheckBox("This ri&g sends no triggers"),
            QCheckBox("Start and stop it for &me"),
        )
        self._rows = column()

        form = QFormLayout()
        form.setVerticalSpacing(10)
        self.messages = {
            "name": add_field(form, "&Name", self.name),
            "index": add_field(form, "S&creen", self.display),
            "width_cm": add_field(
                form, "&Width of the picture", self.width_cm, button("M&easure…", self._measure), None
            ),
            "refresh_hz": add_field(form, "&Refresh rate", self.refresh_hz, self.vsync, None),
            "audio": add_field(form, "Sound", self.audio, button("&Play the tone", self._play), None),
            "triggers": add_field(
                form, "Triggers", button("&Add device", self.add_device), self.no_triggers, None, below=self._rows
            ),
            "photodiode_cm": add_field(form, "Photodiode", self.photodiode),
            "labrecorder": add_field(form, "LabRecorder", self.recorder),
        }
        buttons = row(None, button("Cancel", self.reject), button("&Save", self._save, "main"))
        self.setLayout(column(Text("Rig", "title"), form, None, buttons, margin=20, spacing=12))
        self.resize(900, 520)
        self._fill(self._saved)
        edits = {
            "name": self.name.textChanged,
            "width_cm": self.width_cm.valueChanged,
            "refresh_hz": self.refresh_hz.valueChanged,
        }
        for field, changed in (edits | {"triggers": self.no_triggers.toggled}).items():
            changed.connect(self.messages[field].hide)

    def add_device(self, saved: TriggerDevice | None = None) -> TriggerRow:
        self._rows.addWidget(added := TriggerRow(saved, self._send_test))
        self.no_triggers.setChecked(False)
        self.messages["triggers"].hide()
        before: QWidget = self.no_triggers
        for each in self._devices():
            for widget in (each.device, each.port, each.baud, each.latches, *each.findChildren(type(each.test))):
                self.setTabOrder(before, widget)
                before = widget
        added.show()
        added.device.setFocus()
        return added

    def _devices(self) -> list[TriggerRow]:
        return self.findChildren(TriggerRow)

    @staticmethod
    def _size_px(index: int) -> tuple[int, int]:
        screen = QGuiApplication.screens()[index]
        size = screen.size() * screen.devicePixelRatio()
        return size.width(), size.height()

    def _fill(self, rig: Rig | None) -> None:
        self.vsync.setChecked(rig.screen.vsync if rig else True)
        self.audio.setChecked(rig.audio if rig else True)
        if rig:
            self.display.setCurrentIndex(rig.screen.index if rig.screen.index < self.display.count() else 0)
            self.width_cm.setValue(rig.screen.width_cm)
            self.refresh_hz.setValue(rig.screen.refresh_hz)
            self.photodiode.setChecked(rig.screen.photodiode_cm > 0)
            self.recorder.setChecked(rig.labrecorder is not None)
            for device in rig.triggers:
                self.add_device(device)
            self.no_triggers.setChecked(not rig.triggers)
        self.name.setFocus()

    def _measure(self) -> None:
        screen = QGuiApplication.screens()[self.display.currentIndex()]
        self.ruler = Ruler(self, screen, self.width_cm.value() or screen.physicalSize().width() / 10)
        self.ruler.accepted.connect(lambda: self.width_cm.setValue(self.ruler.width_cm))
        self.ruler.open()

    def _values(self) -> dict[str, Any]:
        saved, index = self._saved, self.display.currentIndex()
        screen = {
            "width_cm": self.width_cm.value(),
            "refresh_hz": self.refresh_hz.value(),
            "vsync": self.vsync.isChecked(),
        }
        screen |= {"photodiode_cm": ((saved and saved.screen.photodiode_cm) or _PATCH_CM) * self.photodiode.isChecked()}
        return {
            "screen": {**screen, "index": index, "size_px": self._size_px(index)},
            "audio": self.audio.isChecked(),
            "triggers": [each.settings() for each in self._devices()],
            "labrecorder": ((saved and saved.labrecorder) or {}) if self.recorder.isChecked() else None,
        }

    def _save(self) -> None:
        name, mistakes = self.name.text().strip(), {}
        path = config_folder() / f"{name}.yaml"
        if not re.fullmatch(r"\w[\w -]{0,39}", name):
            mistakes["name"] = "Give it a name of letters, digits, spaces and dashes."
        elif path.exists() and path != self.path:
            mistakes["name"] = "Another rig has this name."
        if bool(self._devices()) == self.no_triggers.isChecked():
            mistakes["triggers"] = "Either add a device, or tick that the rig sends no triggers."
        try:
            rig = Rig.model_validate(self._values())
        except ValidationError as error:
            cures = {"width_cm": "Type or measure the width.", "refresh_hz": "Type the screen's refresh rate."}
            for each in error.errors():
                field = str(each["loc"][-1]) if each["loc"][:1] == ("screen",) else "triggers"
                mistakes[field] = cures.get(field) or _in_words(each)
        for field, message in self.messages.items():
            message.say(mistakes.get(field, ""))
        if not mistakes:
            save_rig(rig, path)
            self.path = path
            self.accept()

    def _try(self, field: str, action: Callable[[], str]) -> None:
        """Devices can take seconds to open, so they are tried off the window's thread."""
        where = self.messages[field]

        def attempt() -> None:
            try:
                self._tested.emit(where, action(), "ok")
            except ValidationError as error:
                self._tested.emit(where, _in_words(error.errors()[0]), "failed")
            except Exception as error:  # whatever it is, the operator must see it
                self._tested.emit(where, str(error), "failed")

        where.say("Trying…", "quiet")
        self._worker.submit(attempt)

    def _send_test(self, device: TriggerRow) -> None:
        from experiment.trying import send_test_trigger

        settings = device.settings()
        self._try("triggers", lambda: send_test_trigger(TriggerDevice.model_validate(settings)))

    def _play(self) -> None:
        from experiment.trying import play_test_tone

        self._try("audio", play_test_tone)
