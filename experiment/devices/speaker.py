"""The real speaker: one stream that stays open, so that a tone never waits for the device to wake."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from experiment.devices.base import DeviceFault
from protocols.looming import Tone
from stimuli.tones import synthesize

_CURE = "Connect a speaker and make it the system's default output"


class RealSpeaker:
    def __init__(self) -> None:
        self._tones: Mapping[str, Tone] = {}
        self._requested = self._playing = memoryview(b"")
        self._position = 0
        try:
            self._open()
        except Exception as error:  # PortAudioError, or OSError if PortAudio itself is missing
            raise DeviceFault(
                f"There is no speaker to play the tones on ({error}).",
                f"{_CURE}, or set 'audio: false' in the rig file.",
            ) from None

    @property
    def problem(self) -> str | None:
        return f"The sound has stopped. {_CURE}." if self._stopped else None

    def recover(self) -> None:
        import sounddevice

        self.close()
        with suppress(sounddevice.PortAudioError):
            # PortAudio lists the devices only as it starts.
            sounddevice._terminate()
            sounddevice._initialize()
            self._open()

    def load(self, tones: Mapping[str, Tone]) -> None:
        self._tones = tones
        self._samples = {name: synthesize(tone, self._stream.samplerate).tobytes() for name, tone in tones.items()}

    def play(self, name: str) -> None:
        self._requested = memoryview(self._samples[name])

    def close(self) -> None:
        if not self._stream.closed:
            self._stream.close()

    def _open(self) -> None:
        import sounddevice

        self._stream = sounddevice.RawOutputStream(
            channels=1, dtype="float32", latency=0.03, callback=self._fill, finished_callback=self._finished
        )
        self.load(self._tones)
        self._playing, self._position = self._requested, len(self._requested)
        self._stopped = self._hurried = False
        self._stream.start()

    def _fill(self, out: Any, *_: object) -> None:
        if not self._hurried and sys.platform == "linux":
            # This thread holds Python's lock for a moment. If it were put aside just then, the frame loop would wait.
            self._hurried = True
            with suppress(PermissionError):
                os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))
        if self._playing is not self._requested:
            self._playing, self._position = self._requested, 0
        part = self._playing[self._position : self._position + len(out)]
        out[:] = bytes(part).ljust(len(out), b"\0")
        self._position += len(part)

    def _finished(self) -> None:
        self._stopped = True
