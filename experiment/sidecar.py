"""What the log says about the session as a whole."""

import platform
from importlib.metadata import version
from typing import Any

from protocols.base import Protocol
from protocols.layout import LOG_FORMAT_VERSION
from stimuli.screen import Screen

_PACKAGES = ("collision-lab", "psychopy", "psychtoolbox", "pyglet", "pylsl", "pyserial", "numpy", "scipy")


def describe_session(protocol: Protocol[Any], screen: Screen, **fields: object) -> dict[str, Any]:
    """The sidecar without its columns. `fields` are added as they are."""
    return {
        "FormatVersion": LOG_FORMAT_VERSION,
        "TaskName": protocol.label,
        "Finished": False,
        "EndReason": None,
        **fields,
        "StimulusPresentation": {
            "OperatingSystem": platform.platform(),
            "SoftwareName": "PsychoPy",
            "SoftwareVersion": version("psychopy"),
            "ScreenDistance": protocol.viewing_distance_m,
            "ScreenRefreshRate": screen.refresh_hz,
            "ScreenResolution": [screen.width_px, screen.height_px],
            "ScreenSize": [round(screen.width_cm / 100, 5), round(screen.height_cm / 100, 5)],
        },
        "Versions": {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
        "Protocol": protocol.model_dump(mode="json"),
    }
