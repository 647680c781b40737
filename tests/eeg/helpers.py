"""Recordings whose truth is known, made without the product's own simulator."""

import struct

import mne
import numpy as np

from analysis.eeg import load_settings


def changed(**sections):
    """The default settings, with some values of some sections replaced."""
    values = load_settings().model_dump()
    return load_settings().model_validate(values | {name: values[name] | own for name, own in sections.items()})


def status_raw(times_s, codes, duration_s, rate_hz=1024, high_bits=0, pulse_s=0.008, marked_s=()):
    """A recording of nothing but triggers. Pulses that overlap merge, as on real lines."""
    status = np.full(int(duration_s * rate_hz), high_bits)
    for time_s, code in zip(times_s, codes, strict=True):
        if time_s > 0:
            status[int(np.ceil(time_s * rate_hz)) : int(np.ceil((time_s + pulse_s) * rate_hz))] |= int(code)
    for time_s in marked_s:
        status[int(time_s * rate_hz) :][:50] |= 1 << 16
    return mne.io.RawArray(status[None], mne.create_info(["Status"], rate_hz, "stim"), verbose="error")


def stream_header(name, kind, channels, rate_hz, form, labels=(), source_id=""):
    described = "".join(f"<channel><label>{label}</label><unit>microvolts</unit></channel>" for label in labels)
    return (
        f"<?xml version='1.0'?><info><name>{name}</name><type>{kind}</type><channel_count>{channels}</channel_count>"
        f"<nominal_srate>{rate_hz}</nominal_srate><channel_format>{form}</channel_format>"
        f"<source_id>{source_id}</source_id><desc><channels>{described}</channels></desc></info>"
    )


def write_xdf(path, streams):
    """Each stream is its XML header, its stamps, and its values as [sample, channel] in the header's format."""

    def chunk(tag, content):
        return struct.pack("<BIH", 4, len(content) + 2, tag) + content

    parts = [b"XDF:", chunk(1, b"<?xml version='1.0'?><info><version>1.0</version></info>")]
    for number, (header, stamps_s, values) in enumerate(streams, 1):
        rows = np.zeros(len(values), [("size", "u1"), ("stamp", "<f8"), ("values", values.dtype, values.shape[1:])])
        rows["size"], rows["stamp"], rows["values"] = 8, stamps_s, values
        label = struct.pack("<I", number)
        parts += [
            chunk(2, label + header.encode()),
            chunk(3, label + struct.pack("<BI", 4, len(rows)) + rows.tobytes()),
        ]
        parts += [chunk(4, label + struct.pack("<dd", time_s, 0)) for time_s in np.linspace(*stamps_s[[0, -1]], 50)]
    path.write_bytes(b"".join(parts))
    return path
