import json
import socket
import subprocess
import sys

import joblib
import psutil
import pytest

from analysis.jobs import Jobs
from tests import lab


def test_an_interrupted_job_goes_on_where_it_stopped():
    interruptions, ran = [KeyboardInterrupt], []

    def square(number):
        if number == 3 and interruptions:
            raise interruptions.pop()
        ran.append(number)
        return number**2

    work = [(number,) for number in range(6)]
    with pytest.raises(KeyboardInterrupt):
        Jobs(1).map("Squaring", square, work)
    assert Jobs(1).map("Squaring", square, work) == [0, 1, 4, 9, 16, 25]
    assert ran == [0, 1, 2, 3, 4, 5]
    Jobs(1).map("Squaring", square, work)
    assert len(ran) == 12  # nothing is kept once a job is whole


def test_a_dask_cluster_gives_the_same_fits(study, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, quiet = f"tcp://127.0.0.1:{port}", {"stderr": subprocess.DEVNULL}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads=1", "--no-nanny", *local]
    fit = ["analyze-sessions", "fit", *study.glob("sub-*/*/*/*looming_events.tsv"), "--models=T,A"]
    with (
        lab.running([sys.executable, "-m", "distributed.cli.dask_scheduler", "--port", port, *local], **quiet),
        lab.running(worker, **quiet),
        lab.running(worker, **quiet),
    ):
        assert lab.run(*fit, "--out", tmp_path / "here", "--workers=1").returncode == 0
        done = lab.run(*fit, "--out", tmp_path / "there", "--scheduler", address)
        assert done.returncode == 0, done.stderr
        ask = (
            f"import distributed; print(list(distributed.Client('{address}').run(lambda dask_worker: "
            "dask_worker.state.executed_count).values()))"
        )
        executed = lab.run("python", "-c", ask).stdout
    assert sum(counts := json.loads(executed)) >= 1
    assert len(counts) == 2
    assert (tmp_path / "here" / "looming_fits.tsv").read_bytes() == (
        tmp_path / "there" / "looming_fits.tsv"
    ).read_bytes()


def test_hungry_jobs_get_no_more_workers_than_memory_holds_unless_asked():
    everything = psutil.virtual_memory().total
    assert Jobs().within_memory(everything).workers == 1
    assert Jobs().within_memory(1).workers == joblib.cpu_count()
    assert Jobs(workers=3).within_memory(everything).workers == 3
