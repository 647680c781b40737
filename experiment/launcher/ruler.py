"""Measuring a screen's width against a bank card or a ruler."""

from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtGui import QColor, QPainter, QPaintEvent, QScreen
from PyQt6.QtWidgets import QDialog, QSlider, QWidget

from experiment.launcher.widgets import ACCENT, Text, button, column, row

CARD_CM = 8.560, 5.398  # ISO/IEC 7810 ID-1


class Ruler(QDialog):
    """Fills the screen, so that its own width is the screen's."""

    def __init__(self, parent: QWidget, screen: QScreen, width_cm: float) -> None:
        super().__init__(parent)
        self.setWindowTitle("Measure the screen")
        self._screen_units = screen.geometry().width()
        self.slider = QSlider(Qt.Orientation.Horizontal)  # the screen's width in half millimetres
        self.slider.setRange(20 * 15, 20 * 160)
        self.slider.setPageStep(20)
        self.slider.setInvertedAppearance(True)
        self.slider.setAccessibleName("Size of the card and ruler")
        self._reading = Text(role="figure")
        self.slider.valueChanged.connect(self._changed)
        self.slider.setValue(round(20 * width_cm))
        how = Text(
            "Hold a bank card against the blue shape, or better, a ruler against the scale. Move the slider, or use "
            "the arrow keys, until the two are the same size."
        )
        buttons = row(
            self._reading, None, button("Cancel", self.reject), button("&Use this width", self.accept, "main")
        )
        self.setLayout(
            column(Text("Measure the screen", "title"), how, None, self.slider, buttons, margin=40, spacing=14)
        )
        self.setScreen(screen)
        self.setGeometry(screen.geometry())
        self.setWindowState(Qt.WindowState.WindowFullScreen)

    @property
    def width_cm(self) -> float:
        return self.slider.value() / 20

    def _changed(self) -> None:
        self._reading.setText(f"The screen is {self.width_cm:.1f} cm wide")
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        painter, per_cm = QPainter(self), self._screen_units / self.width_cm
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        card = QRectF(40, self.height() / 2 + 20 - CARD_CM[1] * per_cm, CARD_CM[0] * per_cm, CARD_CM[1] * per_cm)
        base = card.bottom() + 40
        for mm in range(int(10 * (self.width() - 80) / per_cm)):
            x = 40 + mm * per_cm / 10
            painter.fillRect(
                QRectF(x - 0.5, base, 1, 30 if mm % 10 == 0 else 20 if mm % 5 == 0 else 12), QColor("black")
            )
            if mm % 10 == 0:
                painter.drawText(QRectF(x - 20, base + 32, 40, 20), Qt.AlignmentFlag.AlignCenter, str(mm // 10))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(ACCENT))
        painter.drawRoundedRect(card, 0.318 * per_cm, 0.318 * per_cm)
