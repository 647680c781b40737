"""Serial trigger boxes: what each one wants to be sent."""

import os
import select
import struct
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import serial
from serial.tools.list_ports import comports

from experiment.devices.base import DeviceFault
from experiment.rig import TriggerDevice

SELF_CLEARING_S = 0.008  # the fixed pulse of the BioSemi interface, and of the MMBT-S with its switch at P

if sys.platform == "win32":
    _PORT_ERRORS = (OSError,)
else:
    import termios

    _PORT_ERRORS = (OSError, termios.error)  # the second is what flushing an unplugged port raises


def _raw(code: int) -> bytes:
    return bytes([code])


@dataclass(frozen=True)
class Dialect:
    baud: int
    latches: bool
    pulse_s: float
    encode: Callable[[int], bytes] = _raw
    handshake: tuple[bytes, bytes] | None = None  # question and answer
    greeting: bytes = b""
    farewell: bytes = b""
    boot_s: float = 0.0


def dialect_of(device: TriggerDevice) -> Dialect:
    pulse_s = device.pulse_ms / 1000
    zero = b"\0" if device.latches else b""
    return {
        "biosemi": Dialect(115_200, False, SELF_CLEARING_S),
        "triggerbox": Dialect(115_200, True, pulse_s, greeting=b"\0", farewell=b"\xff"),
        "triggerbox-plus": Dialect(2_000_000, True, pulse_s, greeting=b"\0"),
        "mmbt-s": Dialect(9600, device.latches, pulse_s if device.latches else SELF_CLEARING_S, greeting=zero),
        "cedrus": Dialect(
            115_200,
            False,
            pulse_s,
            encode=lambda code: b"mh" + struct.pack("<H", code),
            handshake=(b"_c1", b"_xid0"),
            greeting=b"mp" + struct.pack("<I", device.pulse_ms),
        ),
        "bbtk": Dialect(115_200, True, pulse_s, lambda code: b"%02X" % code, (b"##", b"XX"), greeting=b"RR"),
        "arduino": Dialect(device.baud, device.latches, pulse_s, greeting=zero, boot_s=device.boot_s),
    }[device.device]


class SerialPort:
    def __init__(self, device: TriggerDevice) -> None:
        self._dialect = dialect_of(device)
        self.label, self.latches, self.pulse_s = device.label, self._dialect.latches, self._dialect.pulse_s
        self.gap_s = max(device.gap_ms / 1000, 0.011 - self.pulse_s)  # recorders need codes 10 ms apart
        self._serial = serial.Serial(baudrate=self._dialect.baud, timeout=1, write_timeout=0, exclusive=True)
        self._serial.port = device.port

    def open(self) -> None:
        dialect = self._dialect
        try:
            self._serial.open()
            time.sleep(dialect.boot_s)
            self._write(dialect.greeting)
            if dialect.handshake:
                self._shake_hands(*dialect.handshake)
            elif not dialect.greeting:
                self._check_writable()
        except (*_PORT_ERRORS, ValueError) as error:
            self._serial.close()
            found = ", ".join(port.device for port in comports()) or "none"
            raise DeviceFault(
                f"The trigger device {self.label} cannot be used ({error}).",
                "Plug it in, close other programs that "
                f"use it, and check the rig's device and port. On Linux, join the dialout group. Ports found: {found}.",
            ) from None

    def write(self, code: int) -> None:
        self._write(self._dialect.encode(code))

    def drained(self) -> bool:
        return bool(self._serial.out_waiting == 0)

    def close(self) -> None:
        if self._serial.is_open:
            with suppress(*_PORT_ERRORS):
                if self.drained():
                    self._write(self._dialect.farewell)
                else:  # or closing would wait for the stalled bytes, and they could leave late
                    self._serial.reset_output_buffer()
            with suppress(*_PORT_ERRORS):
                self._serial.close()

    def _write(self, data: bytes) -> None:
        # On Windows pyserial's write does not wait. Elsewhere it spins while the port is full, so it is bypassed.
        written = self._serial.write(data) if sys.platform == "win32" else os.write(self._serial.fileno(), data)
        if written < len(data):
            raise BlockingIOError

    def _check_writable(self) -> None:
        if sys.platform != "win32" and not select.select([], [self._serial], [], 0.2)[1]:
            raise TimeoutError("it takes no bytes")

    def _shake_hands(self, question: bytes, answer: bytes) -> None:
        time.sleep(0.1)
        self._serial.reset_input_buffer()
        self._write(question)
        if not (heard := self._serial.read_until(answer)).endswith(answer):
            raise TimeoutError(f"it answered {heard[-20:]!r} to {question!r}, not {answer!r}")
