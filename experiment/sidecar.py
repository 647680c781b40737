"""What the log says about the session as a whole."""

import platform
from importlib.metadata import version
from typing import Any

from experiment.devices.sets import Devices
from experiment.plan import Part, Request
from protocols.layout import LOG_FORMAT_VERSION

_PACKAGES = ("collision-lab", "psychopy", "psychtoolbox", "pyglet", "pylsl", "pyserial", "numpy", "scipy")


def describe_session(request: Request, part: Part, devices: Devices, start_s: float) -> dict[str, Any]:
    """The sidecar without its columns. A resumed session keeps all that it has, and gains one more of `Runs`."""
    protocol, screen = part.file.protocol, devices.display.screen
    setting = {
        "Notes": request.notes,
        "Rig": request.rig and request.rig.as_written(),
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
    }
    run = {"FirstTrial": len(part.done or ()) + 1, "StartsAtS": start_s, **devices.facts}
    if part.done is not None:
        changes = {key: value for key, value in setting.items() if value != part.sidecar.get(key)}
        run |= {"FollowsEnding": part.sidecar["EndReason"] or "crash", **changes}
        return part.sidecar | {"Runs": [*part.sidecar["Runs"], run]}
    return {
        "FormatVersion": LOG_FORMAT_VERSION,
        "TaskName": protocol.label,
        "TaskDescription": protocol.summary(),
        "Instructions": "\n".join(protocol.texts.instructions),
        "Source": request.source,
        "Finished": False,
        "EndReason": None,
        "PlannedTrials": sum(len(block.trials) for block in protocol.schedule(part.seed)),
        **part.sidecar,
        "VirtualParticipant": part.observer and dict(part.observer.params),
        **setting,
        "Runs": [run],
        "Protocol": protocol.model_dump(mode="json"),
    }
