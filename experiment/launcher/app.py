"""`launch-session`."""

import argparse
import sys
import traceback
from types import TracebackType


def main() -> None:
    argparse.ArgumentParser(
        description="Open the window from which sessions are set up, run and followed."
    ).parse_args()
    from PyQt6.QtWidgets import QApplication, QMessageBox

    from experiment.launcher.widgets import dress
    from experiment.launcher.window import Launcher

    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        traceback.print_exception(kind, error, trace)
        box = QMessageBox(QMessageBox.Icon.Critical, "Collision Lab", "That did not work. No session is affected.")
        box.setDetailedText("".join(traceback.format_exception(error)))
        box.exec()

    app = QApplication(sys.argv)
    app.setApplicationName("Collision Lab")
    sys.excepthook = report  # without a hook, PyQt aborts on any error in a slot
    dress(app)
    launcher = Launcher()
    launcher.open()
    sys.exit(app.exec())
