"""Starting, naming and stopping a recording in LabRecorder, through its remote control port."""

import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager

from experiment.devices.base import DeviceFault
from experiment.rig import LabRecorderSettings
from protocols.layout import SessionPaths

TEMPLATE = "sub-%p/ses-%s/eeg/sub-%p_ses-%s_task-%b_run-%n_eeg.xdf"
_SETTLE_S = 1.0  # for it to find the streams, and later to take in the last markers


class LabRecorder:
    def __init__(self, settings: LabRecorderSettings) -> None:
        self._settings = settings
        self._send()  # only to see that it is there

    @contextmanager
    def recording(self, paths: SessionPaths, run: int) -> Iterator[None]:
        folder = self._settings.folder or str((paths.root / "sourcedata").absolute())
        # Its commands have no quoting. The other values are letters and digits.
        if re.search(r"[{}%\x00-\x1f\x7f\x85\u2028\u2029]", folder):
            raise DeviceFault(
                f"LabRecorder cannot be told to use {folder!r}.", "Use a folder without {, } or % in its name."
            )
        fields = {"root": folder, "template": TEMPLATE, "participant": paths.participant, "session": paths.session}
        name = " ".join(f"{{{key}:{value}}}" for key, value in (fields | {"task": paths.task, "run": run}).items())
        self._send("stop", "update")  # after a crash it is still recording, and would ignore a new name
        time.sleep(_SETTLE_S)
        self._send("select all", f"filename {name}", "start")
        try:
            yield
        finally:
            time.sleep(_SETTLE_S)
            self._send("stop")

    def _send(self, *commands: str) -> None:
        """On a connection of their own, so that LabRecorder can be restarted in between."""
        host, port = self._settings.host, self._settings.port
        try:
            with socket.create_connection((host, port), timeout=3) as connection:
                for command in commands:
                    connection.sendall(f"{command}\n".encode())
                    time.sleep(0.1)
        except OSError as error:
            raise DeviceFault(
                f"LabRecorder does not answer at {host}:{port} ({error}).",
                "Start it and tick 'Enable RCS'. If it was recording, check its file.",
            ) from None
