import atexit
import os
import shutil
import subprocess
import sys
import tempfile

import pytest
import threadpoolctl
from hypothesis import HealthCheck, settings

from tests import lab

_home = tempfile.mkdtemp(prefix="collision-lab-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
lab.isolate(_home)
threadpoolctl.threadpool_limits(1)  # as in every job; SciPy's own BLAS, which loads later, reads the next line
os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def linux():
    if sys.platform != "linux":
        pytest.skip("needs Linux, for Xvfb and pseudo-terminals")


@pytest.fixture(scope="session")
def screen(linux):
    with lab.xvfb() as display:
        yield display


@pytest.fixture
def box(linux, tmp_path):
    with lab.TriggerBox(tmp_path / "port") as device:
        yield device


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Two simulated participants in all three tasks. Copy it before changing it."""
    data = tmp_path_factory.mktemp("study") / "données simulées"
    protocols = [f"--protocol={name}.yaml" for name in ("looming", "one-ball", "two-ball")]
    with (
        lab.session(data.parent, *protocols, "--simulate", "--participant=007", "--seed=1", "--out", data) as one,
        lab.session(data.parent, *protocols, "--simulate", "--participant=1e3", "--seed=2", "--out", data) as two,
    ):
        assert one.process.wait(200) == 0, one.output
        assert two.process.wait(200) == 0, two.output
    return data


@pytest.fixture
def small_disk(linux, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small disk")
    yield disk
    subprocess.run(["umount", "-l", disk], check=True)
