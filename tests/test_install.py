"""The product as it is installed, away from the checkout. The libraries are borrowed from this environment."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests import lab


def uv(*arguments):
    done = lab.run("uv", "--offline", "--no-cache", *arguments)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_run_session_works_from_any_folder(tmp_path, origin):
    source, venv = tmp_path / "source", tmp_path / "venv"
    for name in ("protocols", "stimuli", "analysis", "experiment"):
        shutil.copytree(lab.ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(lab.ROOT / name, source)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    paths = sysconfig.get_paths("venv", {"base": venv, "platbase": venv})
    with open(os.path.join(paths["purelib"], "borrowed.pth"), "w") as file:
        file.write(sysconfig.get_path("purelib"))
    if origin == "wheel":
        uv("build", "--wheel", "--no-build-isolation", "--python", sys.executable, "--out-dir", tmp_path, source)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-m", "All"],
        ):
            subprocess.run(["git", *step], cwd=source, check=True, capture_output=True)
        requirement = f"git+{source.as_uri()}"
    uv("pip", "install", "--no-deps", "--no-build-isolation", "--python", venv, requirement)
    shutil.rmtree(source, ignore_errors=True)

    def installed(name, *arguments):
        done = subprocess.run(
            [shutil.which(name, path=paths["scripts"]), *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert str(venv) in installed("python", "-c", "import experiment; print(experiment.__file__)")
    installed("run-session", "--protocol", "looming.yaml", "--simulate", "--max-trials=2")
    assert lab.trials_logged(tmp_path / "data-simulated") == 2
    if origin == "wheel":
        installed("analyze-sessions", "report", "data-simulated", "--out", "report.html")
        assert "SIMULATED" in (tmp_path / "report.html").read_text(encoding="utf-8")
