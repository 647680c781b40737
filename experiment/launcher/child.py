"""Starting a session so that it outlives the launcher, and finding it again."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import platformdirs

from experiment.link import Link

_KEEP_S = 7 * 24 * 3600  # a finished session's printed output, in case anyone asks what happened


def _links_folder() -> Path:
    return platformdirs.user_state_path("collision-lab", appauthor=False) / "sessions"


class RunningSession:
    def __init__(self, link: Link, process: subprocess.Popen[bytes] | None = None) -> None:
        self.link, self._process = link, process

    @classmethod
    def start(cls, arguments: list[str]) -> "RunningSession":
        _links_folder().mkdir(parents=True, exist_ok=True)
        link = Link(Path(tempfile.mkdtemp(dir=_links_folder())))
        # With its own process group, no console and no pipe to the launcher, nothing ties it to this process.
        detached = getattr(subprocess, "DETACHED_PROCESS", 0) | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
        with link.output.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "experiment", "run-session", *arguments, f"--link={link.folder}"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=os.environ | {"PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"},
                start_new_session=True,
                creationflags=detached,
            )
        return cls(link, process)

    @classmethod
    def find(cls) -> "RunningSession | None":
        """One that an earlier launcher started."""
        for folder in _links_folder().glob("*"):
            if Link(folder).alive:
                return cls(Link(folder))
            if time.time() - folder.stat().st_mtime > _KEEP_S:
                shutil.rmtree(folder, ignore_errors=True)
        return None

    @property
    def running(self) -> bool:
        return self._process.poll() is None if self._process else self.link.alive

    def last_words(self) -> tuple[bool, str]:
        """Whether it ended in good order, and what it said about that."""
        lines = self.link.output.read_text(encoding="utf-8", errors="replace").splitlines()
        errors = [i for i, line in enumerate(lines) if line.startswith(("Error:", "Traceback"))]
        if errors:
            return False, "\n".join(lines[errors[0] :][-12:]).removeprefix("Error: ")
        endings = [i for i, line in enumerate(lines) if line.startswith(("Finished after", "Stopped ("))]
        if not endings or any(line.startswith("Seed ") for line in lines[endings[-1] :]):
            return (
                False,
                "The session was cut off. Its finished trials are kept: select it in the list and press Resume.",
            )
        return True, "\n".join(lines[endings[-1] :])
