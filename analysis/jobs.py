"""Long jobs: in parallel or on a cluster, with progress, and picking up after an interruption."""

import math
import os
import pickle
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

import joblib
import platformdirs
import psutil
from threadpoolctl import threadpool_limits

from protocols.errors import UserError

Result = TypeVar("Result")

_STARTING_S = 4.0
_REPORT_EVERY_S = 5.0  # when progress goes to a file


@dataclass(frozen=True)
class Jobs:
    """Where work runs. No result depends on it."""

    workers: int | None = None  # all cores
    scheduler: str | None = None  # a Dask scheduler's address
    progress: bool = False

    def within_memory(self, each_bytes: int) -> Self:
        """With no more workers than the free memory can hold, unless their number was chosen."""
        room = max(1, psutil.virtual_memory().available // each_bytes)
        return replace(self, workers=self.workers or min(joblib.cpu_count(), room))

    def map(
        self,
        label: str,
        function: Callable[..., Result],
        arguments: Sequence[tuple[Any, ...]],
        each_s: float = math.inf,
    ) -> list[Result]:
        """`function(*each)` for each tuple. Finished parts are kept in the user's cache folder until all are done.

        `each_s` is roughly how long one takes: a short job is done here, sooner than workers could start.
        """
        if not self.scheduler and (len(arguments) <= 1 or len(arguments) * each_s < _STARTING_S):
            return [_call(function, 0, each)[1] for each in arguments]
        name = joblib.hash((code_version(), function.__module__, function.__qualname__, arguments))
        folder = cache_folder() / "unfinished" / str(name)
        done = {int(file.stem): pickle.loads(file.read_bytes()) for file in folder.glob("*.done")}
        if done and self.progress:
            print(f"{label}: going on from {len(done)} of {len(arguments)} finished parts", file=sys.stderr)
        todo = [(i, each) for i, each in enumerate(arguments) if i not in done]
        for i, result in self._watched(label, self._run(function, todo), len(done), len(arguments)):
            done[i] = result
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{i}.part").write_bytes(pickle.dumps(result))
            (folder / f"{i}.part").replace(folder / f"{i}.done")
        shutil.rmtree(folder, ignore_errors=True)
        return [done[i] for i in range(len(arguments))]

    def _run(self, function: Callable[..., Any], todo: list[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
        with ExitStack() as stack:
            if self.scheduler:
                stack.enter_context(_connect(self.scheduler))
                stack.enter_context(joblib.parallel_config(backend="dask"))
            parallel = joblib.Parallel(self.workers or -1, return_as="generator_unordered", max_nbytes=None)
            yield from parallel(joblib.delayed(_call)(function, i, each) for i, each in todo)

    def _watched(self, label: str, results: Iterator[Any], done: int, total: int) -> Iterator[Any]:
        from rich.console import Console
        from rich.progress import track

        console = Console(stderr=True)
        if console.is_terminal or not self.progress:
            yield from track(results, label, total, done, console=console, disable=not self.progress)
            return
        due_s = time.monotonic() + _REPORT_EVERY_S
        for count, result in enumerate(results, done + 1):
            yield result
            if count == total or time.monotonic() > due_s:
                due_s = time.monotonic() + _REPORT_EVERY_S
                print(f"{label}: {count} of {total}", file=sys.stderr)


def _call(function: Callable[..., Result], index: int, arguments: tuple[Any, ...]) -> tuple[int, Result]:
    with threadpool_limits(1):  # sums come out the same to the last bit only on one thread
        return index, function(*arguments)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise UserError('--scheduler needs Dask. In the project\'s folder, run: pip install ".[cluster]"') from None
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address} ({error}). Start it, or check the address.") from None


def cache_folder() -> Path:
    return Path(os.environ.get("COLLISION_LAB_CACHE") or platformdirs.user_cache_path("collision-lab", appauthor=False))


@cache
def code_version() -> str:
    """Changes whenever the analysis code does, so that a kept result is never one that older code worked out."""
    return str(joblib.hash([file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py"))]))
