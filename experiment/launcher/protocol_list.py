"""The list in which protocols are ticked and put in order."""

from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFileDialog, QListWidget, QListWidgetItem

from experiment.launcher.choices import Choices, describe_protocol
from experiment.launcher.widgets import Text, button, row
from protocols.loading import bundled_names

_NAME = Qt.ItemDataRole.UserRole


class ProtocolList(QListWidget):
    def __init__(self, choices: Choices) -> None:
        super().__init__()
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(150)
        self.setSpacing(4)
        existing = [name for name in choices.own_protocols if Path(name).exists()]
        for name in dict.fromkeys([*choices.protocols, *existing, *bundled_names()]):
            self.add(name, name in choices.protocols)
        hint = Text("Ticked ones run in turn.", status="quiet")
        hint.setWordWrap(False)
        self.buttons = row(button("&Add file…", self._browse), button("&Move up", self._move_up), hint, None)

    def add(self, name: str, ticked: bool) -> None:
        item = QListWidgetItem(f"{Path(name).name}: {describe_protocol(name)}")
        item.setData(_NAME, name)
        item.setCheckState(Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked)
        self.addItem(item)
        self.itemChanged.emit(item)

    def ticked(self) -> list[str]:
        return [item.data(_NAME) for item in self._items() if item.checkState() == Qt.CheckState.Checked]

    def own_files(self) -> list[str]:
        return [item.data(_NAME) for item in self._items() if item.data(_NAME) not in bundled_names()]

    def _items(self) -> list[QListWidgetItem]:
        return [item for i in range(self.count()) if (item := self.item(i))]

    def _browse(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "Add a protocol", "", "Protocols (*.yaml *.yml *.txt)")
        if name and name not in self.own_files():
            self.add(name, True)
            self.scrollToBottom()

    def _move_up(self) -> None:
        if (index := self.currentRow()) > 0:
            self.insertItem(index - 1, self.takeItem(index))
            self.setCurrentRow(index - 1)
