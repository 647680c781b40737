"""One trigger device in the rig dialog."""

from collections.abc import Callable
from typing import Any

from PyQt6.QtWidgets import QComboBox, QWidget
from serial.tools.list_ports import comports

from experiment.launcher.widgets import button, row
from experiment.rig import NEEDS, TriggerDevice

DEVICES = {
    "biosemi": "BioSemi USB interface",
    "triggerbox": "Brain Products TriggerBox",
    "triggerbox-plus": "TriggerBox Plus",
    "mmbt-s": "Neurospec MMBT-S",
    "cedrus": "Cedrus c-pod or StimTracker",
    "bbtk": "Black Box Toolkit USB TTL",
    "arduino": "Arduino or other board",
    "lsl": "Lab Streaming Layer",
}


class TriggerRow(QWidget):
    def __init__(self, saved: TriggerDevice | None, test: Callable[["TriggerRow"], None]) -> None:
        super().__init__()
        self._saved = saved
        self.device, self.port, self.baud, self.latches = boxes = QComboBox(), QComboBox(), QComboBox(), QComboBox()
        for name, label in DEVICES.items():
            self.device.addItem(label, name)
        self.port.addItems(port.device for port in comports())
        self.baud.addItems(["9600", "57600", "115200"])
        self.latches.addItem("Latches", True)
        self.latches.addItem("Clears itself", False)
        for box, name in zip(boxes, ("Device", "Port", "Baud", "Pulse"), strict=True):
            box.setAccessibleName(name)
            box.setEditable(box in (self.port, self.baud))
            box.setCurrentIndex(0 if box is self.device else -1)  # nothing is guessed
            (box.lineEdit() or box).setPlaceholderText(name)
        self.port.setMinimumWidth(150)
        self.baud.setMinimumWidth(90)
        if saved:
            self.device.setCurrentIndex(self.device.findData(saved.device))
            self.port.setEditText(saved.port)
            self.baud.setEditText(str(saved.baud))
            self.latches.setCurrentIndex(0 if saved.latches else 1)
        self.test = button("Send test", lambda: test(self))
        layout = row(*boxes, None, self.test, button("Remove", self._remove))
        layout.setContentsMargins(0, 0, 0, 0)
        self.setLayout(layout)
        self.device.currentIndexChanged.connect(self._show_needed)
        self._show_needed()

    def settings(self) -> dict[str, Any]:
        """Those of a saved device that have no field here, such as pulse_ms, are kept."""
        name = self.device.currentData()
        kept = self._saved.model_dump(exclude_unset=True) if self._saved and self._saved.device == name else {}
        typed = {
            "port": self.port.currentText().strip(),
            "baud": self.baud.currentText(),
            "latches": self.latches.currentData(),
        }
        needed = NEEDS.get(name, ("port",))
        kept = {key: value for key, value in kept.items() if key not in needed}
        return kept | {"device": name} | {key: typed[key] for key in needed if typed[key] not in ("", None)}

    def _show_needed(self) -> None:
        for key in ("port", "baud", "latches"):
            getattr(self, key).setVisible(key in NEEDS.get(self.device.currentData(), ("port",)))

    def _remove(self) -> None:
        self.setParent(None)
        self.deleteLater()
