"""`check-rig`, with its results in a table."""

import json

from PyQt6.QtGui import QColor
from PyQt6.QtWidgets import QDialog, QHeaderView, QTableWidgetItem, QWidget

from experiment.launcher.widgets import STATUS_COLOURS, Text, button, column, plain_table, row, run_command

_SIGNS = {"ok": "✔ OK", "warning": "▲ Warning", "failed": "✖ Failed"}


class CheckDialog(QDialog):
    def __init__(self, parent: QWidget, arguments: list[str]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Check the rig")
        self._arguments = arguments
        self.verdict, self.table = Text(), plain_table(("Check", "Status", "What was found, and what to do"))
        if header := self.table.horizontalHeader():
            header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
            header.resizeSection(0, 220)
            header.resizeSection(1, 100)
        self._again = button("Check &again", self._run)
        self._long = button("&Long check: every trigger bit, and a flash", lambda: self._run("--long"))
        buttons = row(self._again, self._long, None, button("Close", self.accept, "main"))
        self.setLayout(column(Text("Rig check", "title"), self.verdict, self.table, buttons, margin=20))
        self.resize(920, 620)
        self._run()

    def _run(self, *extra: str) -> None:
        self.verdict.say("Checking. The screen will go dark for a few seconds.", "quiet")
        self._again.setEnabled(False)
        self._long.setEnabled(False)
        run_command(self, ["experiment", "check-rig", "--json", *self._arguments, *extra], self._show)

    def _show(self, _: int, output: str, errors: str) -> None:
        self._again.setEnabled(True)
        self._long.setEnabled(True)
        lines = [line for line in output.splitlines() if line.startswith("[{")]
        if not lines:
            self.verdict.say(errors.strip()[-600:] or "The check ended without a result. Try again.")
            return
        checks = sorted(json.loads(lines[-1]), key=lambda check: -list(_SIGNS).index(check["status"]))
        self.table.setRowCount(len(checks))
        for i, check in enumerate(checks):
            self.table.setItem(i, 0, QTableWidgetItem(check["name"]))
            self.table.setItem(i, 1, status := QTableWidgetItem(_SIGNS[check["status"]]))
            self.table.setItem(i, 2, QTableWidgetItem(f"{check['message']}\n{check['fix']}".strip()))
            status.setForeground(QColor(STATUS_COLOURS[check["status"]]))
        self.table.resizeRowsToContents()
        worst = checks[0]["status"]
        verdicts = {"ok": "The rig is ready.", "warning": "The rig works, but read the warnings."}
        self.verdict.say(verdicts.get(worst, "The rig is not ready. Put right what failed, and check again."), worst)
