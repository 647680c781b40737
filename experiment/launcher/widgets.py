"""The look of the launcher, and the small parts that its windows share."""

import sys
from collections.abc import Callable

from PyQt6.QtCore import QProcess, Qt
from PyQt6.QtGui import QColor, QPalette
from PyQt6.QtWidgets import (
    QApplication,
    QFormLayout,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QLayout,
    QPushButton,
    QTableWidget,
    QVBoxLayout,
    QWidget,
)

ACCENT = "#0b62a4"
STATUS_COLOURS = {"ok": "#1b7a4b", "warning": "#9a5b00", "failed": "#b3261e", "quiet": "#5c6670"}

_STYLE = f"""
QLabel[role="title"] {{ font-size: 15pt; font-weight: 600; }}
QLabel[role="figure"] {{ font-size: 17pt; font-weight: 600; }}
QLineEdit, QPlainTextEdit, QListWidget, QTableWidget {{ border: 1px solid #c3cad1; border-radius: 4px; padding: 4px; }}
QLineEdit:focus, QPlainTextEdit:focus, QListWidget:focus, QTableWidget:focus {{ border-color: {ACCENT}; }}
QTableWidget::item {{ padding: 0 5px; }}
QListWidget::item:selected, QTableWidget::item:selected {{ background: #dcebf7; color: #1c2329; }}
QComboBox, QAbstractSpinBox {{ min-height: 26px; }}
QHeaderView::section {{ border: none; border-bottom: 1px solid #c3cad1; background: white; padding: 5px; }}
QPushButton {{ border: 1px solid #b4bcc4; border-radius: 4px; padding: 6px 12px; background: white; }}
QPushButton:hover {{ background: #eef4fa; }}
QPushButton:focus {{ border: 2px solid {ACCENT}; padding: 5px 11px; }}
QPushButton:disabled {{ color: #9aa3ab; background: #f1f3f5; }}
QPushButton[role="main"]:enabled {{ background: {ACCENT}; border-color: #083f6a; color: white; }}
QProgressBar {{ border: none; border-radius: 5px; background: #dde2e7; max-height: 10px; }}
QProgressBar::chunk {{ border-radius: 5px; background: {ACCENT}; }}
"""


def dress(app: QApplication) -> None:
    app.setStyle("Fusion")
    palette = QPalette(QColor("#f1f3f5"), QColor("#f6f7f9"))
    palette.setColor(QPalette.ColorRole.Highlight, QColor(ACCENT))
    palette.setColor(QPalette.ColorRole.PlaceholderText, QColor("#8a939c"))
    app.setPalette(palette)
    app.setStyleSheet(_STYLE)


class Text(QLabel):
    """A label that never takes what it is given for markup."""

    def __init__(self, text: str = "", role: str = "", status: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(not role)
        self.setProperty("role", role)
        self.setText(text)
        self.tint(status)

    def tint(self, status: str) -> None:
        self.setStyleSheet(f"color: {STATUS_COLOURS[status]}" if status else "")

    def say(self, text: str, status: str = "failed") -> None:
        """Show a message, or take up no room if there is none."""
        self.setText(text)
        self.tint(status)
        self.setVisible(bool(text))


def button(text: str, action: Callable[[], object], role: str = "") -> QPushButton:
    made = QPushButton(text)
    made.setProperty("role", role)
    made.setAutoDefault(False)
    made.clicked.connect(lambda: action())
    return made


Item = QWidget | QLayout | None  # None is stretchable space


def _filled(layout: QHBoxLayout | QVBoxLayout, items: tuple[Item, ...]) -> None:
    for item in items:
        if item is None:
            layout.addStretch()
        elif isinstance(item, QWidget):
            layout.addWidget(item)
        else:
            layout.addLayout(item)


def row(*items: Item) -> QHBoxLayout:
    _filled(layout := QHBoxLayout(), items)
    return layout


def column(*items: Item, margin: int = 0, spacing: int = 8) -> QVBoxLayout:
    _filled(layout := QVBoxLayout(), items)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    return layout


def add_field(form: QFormLayout, label: str, field: QWidget, *beside: Item, below: Item = None) -> Text:
    """Add a row whose label's shortcut leads to `field`. Returns the place for messages about it."""
    message, caption = Text(), QLabel(label)
    message.hide()
    caption.setBuddy(field)
    caption.setFixedHeight(28)
    field.setMinimumHeight(max(field.minimumHeight(), 28))
    field.setAccessibleName(label.replace("&", ""))
    form.addRow(caption, column(row(field, *beside), *([] if below is None else [below]), message, spacing=4))
    return message


def plain_table(headings: tuple[str, ...]) -> QTableWidget:
    """A table to read and to choose one row of."""
    table = QTableWidget(0, len(headings))
    table.setHorizontalHeaderLabels(headings)
    table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
    table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
    table.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
    table.setShowGrid(False)
    table.setTabKeyNavigation(False)
    across, down = table.horizontalHeader(), table.verticalHeader()
    assert across is not None
    assert down is not None
    down.hide()
    across.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    across.setStretchLastSection(True)
    across.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
    return table


def run_command(parent: QWidget, arguments: list[str], done: Callable[[int, str, str], None]) -> QProcess:
    """Run `python -m ...` without holding up the window. `done` gets its exit code, output and errors."""
    process = QProcess(parent)

    def finished() -> None:
        texts = (process.readAllStandardOutput(), process.readAllStandardError())
        done(process.exitCode(), *(text.data().decode(errors="replace") for text in texts))

    process.finished.connect(finished)
    process.start(sys.executable, ["-X", "utf8", "-P", "-m", *arguments])
    process.closeWriteChannel()
    return process
