"""Finished steps, kept in the user's own cache folder as plain arrays and JSON."""

import hashlib
import json
import os
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from analysis.jobs import cache_folder, code_version

Step = dict[str, Any]  # arrays, and whatever JSON can hold

_LIBRARIES = ("mne", "numpy", "scipy", "python-picard", "pyxdf")
_MAX_BYTES = 2 * 10**9


def fingerprints(files: Iterable[Path]) -> list[tuple[str, str]]:
    """By name and content: a date can stay the same when a file changes, and a folder can be moved."""
    found = []
    for path in files:
        with path.open("rb") as file:
            found.append((path.name, hashlib.file_digest(file, "sha256").hexdigest()))
    return found


def cached(inputs: object, compute: Callable[[], Step]) -> Step:
    """`compute()`, unless it has been run with these inputs, this code and these libraries."""
    text = json.dumps(inputs, default=joblib.hash, sort_keys=True)
    key = hashlib.sha256(repr((text, code_version(), [version(name) for name in _LIBRARIES])).encode())
    path = cache_folder() / "eeg" / f"{key.hexdigest()[:32]}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), path.open("rb") as file:
        saved = dict(np.load(file, allow_pickle=False))
        return dict(json.loads(saved.pop("json").tobytes())) | saved
    step = compute()
    arrays: dict[str, Any] = {name: value for name, value in step.items() if isinstance(value, np.ndarray)}
    rest = json.dumps({name: value for name, value in step.items() if name not in arrays})
    with suppress(OSError):  # a full or read-only disk costs only time
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        unfinished = path.with_suffix(f".{os.getpid()}.npz")
        np.savez(unfinished, json=np.frombuffer(rest.encode(), dtype=np.uint8), **arrays)
        unfinished.replace(path)
        _trim(path.parent)
    return dict(json.loads(rest)) | arrays


def _trim(folder: Path) -> None:
    total = 0
    for file in sorted(folder.glob("*.npz"), key=lambda file: -file.stat().st_mtime):
        if (total := total + file.stat().st_size) > _MAX_BYTES:
            file.unlink()
