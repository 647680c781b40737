"""EEG. `align` joins a recording to a log, `epochs` hands it to MNE, and `analyze` runs the paper's pipeline."""

from analysis.lazy import exports

__all__ = ["align", "analyze", "epochs", "load_settings", "read_events", "simulate_recording"]
__getattr__ = exports(
    __name__,
    align="alignment",
    analyze="study",
    epochs="export",
    load_settings="settings",
    read_events="recordings",
    simulate_recording="synthetic",
)
